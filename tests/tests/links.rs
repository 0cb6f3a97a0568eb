//! Links in the manual lead somewhere, and those in a published README work outside the repository.

use std::fs;
use std::path::{Path, PathBuf};

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

fn entries(folder: &str) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(root().join(folder)).unwrap().map(|entry| entry.unwrap().path())
}

/// The lines that are not in a block of code.
fn prose(markdown: &str) -> impl Iterator<Item = &str> {
    markdown.split("```").step_by(2).flat_map(str::lines)
}

/// The targets of links and pictures that have no scheme: inline ones, definitions, and those in HTML.
fn relative_links(markdown: &str) -> Vec<String> {
    let text = prose(markdown).collect::<Vec<_>>().join("\n");
    let text: String = text.split('`').step_by(2).collect();
    let starts = ["](", "]: ", "href=\"", "src=\""].into_iter().flat_map(|opening| text.split(opening).skip(1));
    let targets = starts.filter_map(|rest| rest.split([')', '"', ' ', '\n']).next());
    targets.filter(|target| !target.contains("://")).map(String::from).collect()
}

/// The anchors that GitHub gives to the headings.
fn anchors(markdown: &str) -> Vec<String> {
    let headings = prose(markdown).filter(|line| line.starts_with('#')).map(|line| line.trim_start_matches('#').trim());
    let is_dropped = |c: char| !c.is_alphanumeric() && !" -_".contains(c);
    headings.map(|heading| heading.to_lowercase().replace(is_dropped, "").replace(' ', "-")).collect()
}

fn leads_somewhere(page: &Path, link: &str) -> bool {
    let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = if path.is_empty() { page.to_owned() } else { page.parent().unwrap().join(path) };
    target.exists() && (anchor.is_empty() || anchors(&read(&target)).iter().any(|known| known == anchor))
}

#[test]
fn each_published_crate_has_its_own_readme_with_no_relative_link() {
    let mut published = 0;
    for folder in entries("crates") {
        let manifest = read(&folder.join("Cargo.toml"));
        if !manifest.contains("publish = false") {
            assert!(manifest.contains(r#"readme = "README.md""#), "{} names another README", folder.display());
            assert_eq!(relative_links(&read(&folder.join("README.md"))), [""; 0], "in {}", folder.display());
            published += 1;
        }
    }
    assert_eq!(published, 6);
}

#[test]
fn each_relative_link_in_the_manual_leads_to_a_file_and_a_heading() {
    let files = ["", "docs", "examples/tour"].into_iter().flat_map(entries);
    let mut broken = Vec::new();
    for page in files.filter(|file| file.extension().is_some_and(|extension| extension == "md")) {
        let links = relative_links(&read(&page)).into_iter().filter(|link| !leads_somewhere(&page, link));
        broken.extend(links.map(|link| format!("{}: {link}", page.display())));
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn links_and_headings_are_found_outside_code_alone() {
    let page = "# A `Tick`'s time\n[a](a.md#b) ![b](b.png) `c[0](c)` [d](https://example.com)\n\
                ```sh\n# [e](e.md)\n```\n[f]: f.md\n<img src=\"g.png\">";
    assert_eq!(relative_links(page), ["a.md#b", "b.png", "f.md", "g.png"]);
    assert_eq!(anchors(page), ["a-ticks-time"]);

    let readme = root().join("README.md");
    let found = ["docs/time.md#speed", "#limits", "docs/time.md#none", "docs/none.md"];
    assert_eq!(found.map(|link| leads_somewhere(&readme, link)), [true, true, false, false]);
}
