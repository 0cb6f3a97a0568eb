/// Lets `PER_SECOND` log lines through in each second of real time.
#[derive(Debug, Default)]
pub(crate) struct Throttle<const PER_SECOND: u32> {
    open_until_ns: u64,
    used: u32,
}

impl<const PER_SECOND: u32> Throttle<PER_SECOND> {
    pub fn allows(&mut self, now_ns: u64) -> bool {
        if now_ns >= self.open_until_ns {
            *self = Self { open_until_ns: now_ns.saturating_add(1_000_000_000), used: 0 };
        }
        self.used = self.used.saturating_add(1);
        self.used <= PER_SECOND
    }
}
