//! The arena server and its replay tool.

mod cli;

use std::process::ExitCode;

use crate::cli::{Args, Screen, Tool};

#[tokio::main]
async fn main() -> ExitCode {
    let args = Args::read();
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
            screen.warn(format_args!("error: {}", with_causes(&error)));
            ExitCode::FAILURE
        }
    }
}

/// Leaves out a cause that the message before it has already told.
fn with_causes(error: &anyhow::Error) -> String {
    let causes = error.chain().skip(1).map(ToString::to_string);
    let mut text = error.to_string();
    for cause in causes {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}
