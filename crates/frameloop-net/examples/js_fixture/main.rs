//! What the JavaScript client is tested against. `js_fixture vectors` and `js_fixture motion` print views,
//! `js_fixture pacer` prints what the Rust pacer answers, and `js_fixture serve [PORT]` runs a small game that takes
//! commands on its standard input.

mod game;
mod pacer;
#[path = "../../tests/net/random_values.rs"]
mod random_values;
mod vectors;

fn main() -> Result<(), frameloop::BoxError> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["vectors"] => vectors::print_random(),
        ["motion"] => vectors::print_motion(),
        ["pacer"] => pacer::print_stories(),
        ["serve"] => game::serve(0),
        ["serve", port] => game::serve(port.parse()?),
        _ => Err("usage: js_fixture vectors | motion | pacer | serve [PORT]".into()),
    }
}
