//! The arena server and its replay tool.

mod cli;

use std::process::ExitCode;

use clap::Parser;

use crate::cli::{Args, Screen, Tool};

#[tokio::main]
async fn main() -> ExitCode {
    let args = Args::parse();
    let screen = Screen::new(args.json);
    screen.take_logs();
    let result = match args.tool {
        Some(Tool::Replay(replay)) => cli::replay(replay, &screen).await,
        None => cli::serve(args.serve, &screen).await,
    };
    screen.close_prompt();
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            screen.warn(format_args!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
}
