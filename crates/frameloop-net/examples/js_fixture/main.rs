//! What the JavaScript client is tested against. `js_fixture vectors` and `js_fixture motion` print views, and
//! `js_fixture serve [PORT]` runs a small game that takes commands on its standard input.

mod game;
mod vectors;

#[tokio::main]
async fn main() -> Result<(), frameloop::BoxError> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["vectors"] => vectors::print_random(),
        ["motion"] => vectors::print_motion(),
        ["serve"] => game::serve(0).await,
        ["serve", port] => game::serve(port.parse()?).await,
        _ => Err("usage: js_fixture vectors | motion | serve [PORT]".into()),
    }
}
