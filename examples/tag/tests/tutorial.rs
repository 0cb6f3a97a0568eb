//! The tutorial shows this crate's files, and nothing else.

const TUTORIAL: &str = include_str!("../../../docs/tutorial.md");
const MAIN: &str = include_str!("../src/main.rs");

/// The tutorial's blocks in this language, with an empty line between them.
fn blocks(language: &str) -> String {
    let fenced = TUTORIAL.split("```").skip(1).step_by(2);
    Vec::from_iter(fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))).join("\n")
}

#[test]
fn the_blocks_of_each_language_are_one_file() {
    assert_eq!(blocks("rust"), MAIN);
    assert_eq!(blocks("html"), include_str!("../page/index.html"));
    assert_eq!(blocks("js"), include_str!("../page/main.js"));
}

#[test]
fn the_dependencies_are_the_same_but_for_their_source() {
    let mut shown = blocks("toml");
    for name in ["frameloop", "frameloop-net"] {
        let by_url = format!(r#"{name} = {{ git = "URL""#);
        shown = shown.replace(&by_url, &format!(r#"{name} = {{ path = "../../crates/{name}""#));
    }
    let dependencies = |manifest: &str| manifest.split_once("[dependencies]").unwrap().1.to_owned();
    assert_eq!(dependencies(&shown), dependencies(include_str!("../Cargo.toml")));
}

#[test]
fn each_line_that_the_deploy_replaces_is_in_the_game_once() {
    let diff = blocks("diff");
    let removed = diff.lines().filter_map(|line| line.strip_prefix('-'));
    let counts = Vec::from_iter(removed.map(|removed| MAIN.lines().filter(|line| *line == removed).count()));
    assert_eq!(counts, [1, 1]);
}
