// What ts-rs derives from the Rust types. A test fails if the two differ, and prints the right text.
