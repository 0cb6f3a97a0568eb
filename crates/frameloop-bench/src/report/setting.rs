//! The hardware and the versions of a run.

use std::collections::BTreeMap;
use std::{env, fs};

use serde::Serialize;

use crate::os;

const LOCK_FILE: &str = include_str!("../../../../Cargo.lock");

#[derive(Debug, Serialize)]
pub struct Setting {
    cpu: Option<String>,
    cores: usize,
    memory_gib: Option<f64>,
    os: String,
    rustc: &'static str,
    pub debug_build: bool,
    versions: BTreeMap<&'static str, &'static str>,
}

impl Setting {
    pub fn here() -> Self {
        let mut crates = vec!["frameloop", "tokio", "spin_sleep_util", "spin_sleep", "rapier2d"];
        crates.extend(cfg!(target_os = "linux").then_some("tokio-timerfd"));
        crates.extend(["bevy_app", "bevy_time"].into_iter().filter(|_| cfg!(feature = "bevy")));
        let kernel = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
        Self {
            cpu: os::field("/proc/cpuinfo", "model name").ok(),
            cores: os::cores(),
            memory_gib: os::number("/proc/meminfo", "MemTotal").ok().map(|kib| (kib / 1_048_576.0).round()),
            os: format!("{} {} {kernel}", env::consts::ARCH, env::consts::OS).trim().to_owned(),
            rustc: env!("RUSTC_VERSION"),
            debug_build: cfg!(debug_assertions),
            versions: crates.into_iter().filter_map(|name| Some((name, locked_version(name)?))).collect(),
        }
    }

    pub fn hardware(&self) -> String {
        format!("{} cores of {}, {}", self.cores, self.cpu.as_deref().unwrap_or("an unknown CPU"), self.os)
    }

    pub fn software(&self) -> String {
        self.versions.iter().fold(self.rustc.to_owned(), |text, (name, version)| format!("{text}, {name} {version}"))
    }
}

fn locked_version(name: &str) -> Option<&'static str> {
    let entry = format!("name = \"{name}\"");
    LOCK_FILE.lines().skip_while(|line| *line != entry).nth(1)?.strip_prefix("version = \"")?.strip_suffix('"')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_come_from_the_lock_file_by_whole_name() {
        assert_eq!(locked_version("frameloop-bench"), Some(env!("CARGO_PKG_VERSION")));
        assert_eq!(locked_version("frameloop-ben"), None);
    }
}
