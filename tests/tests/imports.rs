//! The house: imports between a crate's top-level modules point one way.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// The library's floors, from the ground up.
const FLOORS: [&str; 10] = ["base", "model", "ports", "sim", "link", "driver", "actors", "storage", "api", "replay"];

/// The rooms of the floor `storage`, from the first on.
const STORAGE_ROOMS: [&str; 7] = ["disk", "format", "saving", "recording", "past", "journal", "setup"];

/// For each top-level module, the names at the crate's root that it uses.
type Imports = BTreeMap<String, BTreeSet<String>>;

fn rust_files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { rust_files(&path) } else { vec![path] }).collect()
}

/// The names at the crate's root that this code uses, in a file that is `depth` modules below the root.
fn names_used(code: &str, depth: usize) -> BTreeSet<String> {
    let code = code.lines().map(|line| line.split("//").next().unwrap_or_default()).collect::<Vec<_>>().join("\n");
    // The tests at a file's end are a module further down.
    let (main, tests) = code.split_once("mod tests {").unwrap_or((&code, ""));
    let from_root = |code: &str, depth| code.replace(&"super::".repeat(depth), "crate::");
    let code = from_root(main, depth) + &from_root(tests, depth + 1);

    let name =
        |path: &str| path.trim_start().chars().take_while(|c| c.is_alphanumeric() || "_*".contains(*c)).collect();
    let mut names = BTreeSet::new();
    for path in code.split("crate::").skip(1) {
        let Some(list) = path.strip_prefix('{') else {
            names.insert(name(path));
            continue;
        };
        let mut nesting = 0;
        names.insert(name(list));
        for (at, c) in list.char_indices() {
            match c {
                '}' if nesting == 0 => break,
                '{' => nesting += 1,
                '}' => nesting -= 1,
                ',' if nesting == 0 => drop(names.insert(name(&list[at + 1..]))),
                _ => {}
            }
        }
    }
    names.remove("");
    names
}

fn imports(krate: &str) -> Imports {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates").join(krate).join("src");
    let mut imports = Imports::new();
    for file in rust_files(&source) {
        let path = file.strip_prefix(&source).unwrap().with_extension("");
        let module = path.iter().next().unwrap().to_str().unwrap().to_string();
        if !["lib", "main"].contains(&module.as_str()) {
            let mut used = names_used(&fs::read_to_string(&file).unwrap(), path.iter().count());
            used.remove(&module);
            imports.entry(module).or_default().extend(used);
        }
    }
    imports
}

/// Each use of anything but a lower floor. That includes the root's re-exports, which would hide where a name lives.
fn upward(imports: &Imports) -> Vec<String> {
    let height = |name: &str| FLOORS.iter().position(|floor| *floor == name);
    let pairs = imports.iter().flat_map(|(from, used)| used.iter().map(move |to| (from, to)));
    pairs
        .filter(|(from, to)| height(to).is_none() || height(to) > height(from))
        .map(|(from, to)| format!("{from} -> {to}"))
        .collect()
}

/// The modules that are left when all that import none of the rest have been taken away.
fn tangled(mut imports: Imports) -> Vec<String> {
    let is_free = |imports: &Imports, module: &String| imports[module].iter().all(|used| !imports.contains_key(used));
    while let Some(free) = imports.keys().find(|module| is_free(&imports, module)).cloned() {
        imports.remove(&free);
    }
    imports.into_keys().collect()
}

#[test]
fn the_librarys_floors_import_only_downward() {
    let imports = imports("frameloop");
    assert_eq!(BTreeSet::from_iter(imports.keys().map(String::as_str)), BTreeSet::from(FLOORS));
    assert_eq!(upward(&imports), [""; 0]);
}

#[test]
fn the_rooms_of_storage_import_only_from_earlier_ones() {
    let storage = Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates/frameloop/src/storage");
    let mut found = BTreeSet::new();
    for file in rust_files(&storage) {
        let path = file.strip_prefix(&storage).unwrap().with_extension("");
        let room = STORAGE_ROOMS.iter().position(|room| path.starts_with(room)).unwrap();
        // With the floor taken for the root, its rooms are the top-level modules.
        let code =
            fs::read_to_string(&file).unwrap().replace("crate::", "below::").replace("below::storage::", "crate::");
        for used in names_used(&code, path.iter().count()) {
            assert!(STORAGE_ROOMS[..=room].contains(&used.as_str()), "{file:?} uses {used}");
            found.insert(used);
        }
    }
    assert!(STORAGE_ROOMS[..6].iter().all(|room| found.contains(*room)), "{found:?}");
}

/// Its ticks and ports do start tasks for its systems. That a loop runs with no runtime at all is for `sim/tests.rs` to show.
#[test]
fn the_code_in_sim_names_no_runtime_and_no_clock() {
    for file in rust_files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates/frameloop/src/sim")) {
        let code = fs::read_to_string(&file).unwrap();
        assert!(
            !["tokio", "Instant", "Origin", "SystemTime", "thread::", "base::time", "base::apart", "Tasks"]
                .iter()
                .any(|word| code.contains(word)),
            "{file:?}"
        );
    }
}

#[test]
fn the_library_logs_only_behind_its_fence() {
    for file in rust_files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates/frameloop/src")) {
        assert!(file.ends_with("base/log.rs") || !fs::read_to_string(&file).unwrap().contains("tracing::"), "{file:?}");
    }
}

#[test]
fn the_inspector_and_the_benchmarks_have_no_circle() {
    for krate in ["frameloop-inspect", "frameloop-bench"] {
        let imports = imports(krate);
        // The inspector's `lock` is its root's own function. Any other name there would be a re-export.
        let hidden = imports.values().flatten().filter(|name| !imports.contains_key(*name) && *name != "lock");
        assert_eq!(Vec::from_iter(hidden), [""; 0], "{krate}");
        assert_eq!(tangled(imports), [""; 0], "{krate}");
    }
}

#[test]
fn the_check_sees_every_way_to_write_an_import() {
    let code = "use crate::{base::{a, b}, api::Host};\nuse super::super::link::Link; // crate::replay\n\
                fn f() { crate::Error::x(); super::actors() }";
    let imports = Imports::from([("sim".into(), names_used(code, 2))]);
    assert_eq!(upward(&imports), ["sim -> Error", "sim -> api", "sim -> link"]);

    let uses = |from: &str, to: &str| (from.to_string(), BTreeSet::from([to.to_string()]));
    assert_eq!(tangled(Imports::from([uses("a", "b"), uses("b", "a"), uses("c", "std")])), ["a", "b"]);
}
