// What ts-rs derives from the Rust types. A test fails if the two differ, and prints the right text.
export type Suit = "Clubs" | "Diamonds" | "Hearts" | "Spades";
export type Card = { suit: Suit, 
/**
 * From the weakest: 2, 4, 5, 6, 7, jack, queen, king, 3, ace.
 */
rank: number, };
export type View = { seat: number | null, names: Array<string>, hand: Array<Card>, held: [number, number], stock: number, trump: Card, points: [number, number], turn: number, led: Card | null, last_trick: [Card, Card] | null, 
/**
 * The simulated time at which the turn ends, in seconds.
 */
turn_ends: number, };
export type Entry = { name: string, points: number, coins: number, 
/**
 * From all matches.
 */
balance: number, };
