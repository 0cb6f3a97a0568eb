//! How often each kind of event really happened, so that a script which stops reaching one is noticed.

macro_rules! kinds {
    ($($kind:ident),* $(,)?) => {
        #[derive(Clone, Copy, Debug)]
        pub enum Seen { $($kind),* }

        const ALL: &[Seen] = &[$(Seen::$kind),*];
    };
}

kinds! {
    Frame, Step, TiedStep, LateFrame, FrameThatDropped, FrameThatLeftDebt, FrozenFrame, OnDemandFrame, AdvancedFrame,
    HurriedFrame, StretchedFrame, FrameOfOver1024Steps, FrameCut, TimeUp, SkippedStep, SkippedSystem, Stall, StallInFrame, Broadcast,
    Pause, Resume, SetRate, SetRateDueAtOnce, SetSpeed, SetScheduleRate, Switch, Read, Update, PanickingUpdate, Slept,
    BadCommand, CommandInFrame, CommandInAdvance, CommandBehindAnother, CommandAfterEnd, FloodedRead, DroppedFuture,
    AdvanceDone, AdvanceRounded, AdvanceInterrupted, AdvanceCutByPause, AdvanceCutByEnd, AdvanceFaulted,
    ValueHandled, ValueRefused, ShareFull, SenderWaited, SenderGaveUp, ValueCleared, ValueAfterEnd, ValueLeftAtEnd,
    Panic, Error, Timeout, CancelledAfterGrace, PoisonValue, SlowSystem, OwnLoopRefused,
    TickPause, TickStop, TickSetSpeed, WakeAt, TaskFinished, TaskRefused, TaskCancelled, WentIdle, LeftIdle,
    EndedByShutdown, EndedByToken, EndedByItself, EndedByDrop, EndedByFault, AskedToEndInFrame, StateBack, HookFailed,
    HeldByCondition, ValueHeldByCondition,
    EventRead, EventMissed, EventHeldBack, EventOfEarlierBranch, EventFromSnapshot,
    WorkDone, WorkFailed, WorkPanicked, WorkTimedOut, WorkAbandoned, WorkCancelled, RequestRefused, RequestStartedAgain,
    AnswerHandled, AnswerOnDemand, AnswerOfOldBranchDropped,
    ControlJoined, ControlFresh, ControlLate, ControlRepeated, ControlMissing, ControlLeft, ControlBuffered,
    ControlReplaced, ControlStale, ControlTooFarAhead, ControlDroppedByRewind, ControlRestored, PoisonControl,
    SeatsFull, SeatTakenOver, SeatReconnected, SeatLeftAndJoined, SeatTimedOut, SeatJoinsAgain, SeatBackFromLeaving,
    FrameForSeat, SeatTimedOutOnDemand, ControlForOwedStep, SeatBufferFull,
    TimingOfPace, TimingOfStandstill, TimingOnDemand, TimingInBranch, TimingEarly, TimingLate, TimingForgot,
    Rewound, RewoundForward, RewindRefused, RewindDesynced, PastTrimmed, PastKeptWithinBound,
    BranchByAdvance, BranchByChange,
    HandedOver, EndedByHandOver, SavedAndWentOn, SavedInPast, SaveFailed, ValueRestored,
    Upgraded, UpgradeRefused, UpgradeAddedSchedule, UpgradeChangedRate, UpgradeConvertedValues, UpgradeDiscardedValues,
    FirstOnDemandFrame, FirstFrameAfterUpgrade, Overslept, TimePassedBehindGate, AdvanceGated,
    TimePassedInSnapshot, SnapshotPaused, SnapshotIdle, SnapshotWithWakeTime,
    KeptRunningBySeat, WokenByJoin, SeatTimedOutInEmptyRoom, Resumed, ResumedAtReusedNumber,
    RewindDesyncedAfterItsFrame, RewindDesyncedWithoutChecksum, BackAtPresent, BackAtUncoveredTime,
    EndedInPast, HandedOverInPast, HandOverCancelled, HandOverCancelledInPast,
    Stored, StoredFromPast, StoreFailed, StoreErrorCleared, BrokenByFault, BrokenByUpdate, BrokenInBranch, BrokenRestored,
    MendedByFrame, MendedByResume, MendedByUpdate, LastSaveStored, LastSaveFailed,
    FileSaved, FileSetAside, PathRefused, BrokenSaveRejected, LossySaveRejected, OvertakenSaveRejected,
    WonMatchRefused, TimeUpRefused, TimeUpWentOn, PlainPortRefused, BlindRecordingRefused, SpawnAccepted,
    LogPanicked, SameBesideFaultyNeighbour,
    Replayed, ReplayedToFault, ReplayedFromRestore, ReplayedWithRewind, SoughtBack, SoughtForward, SoughtAmongBranches,
    SoughtFromFault, RecordedLate, RecordedWithPast, RecordedFromPast, RecordingStopped, RecordingStoppedInPast,
}

#[derive(Clone, Debug)]
pub struct Coverage([u64; ALL.len()]);

impl Coverage {
    pub const NONE: Self = Self([0; ALL.len()]);

    pub fn count(&mut self, seen: Seen) {
        self.count_if(true, seen);
    }

    pub fn count_if(&mut self, happened: bool, seen: Seen) {
        self.0[seen as usize] += u64::from(happened);
    }

    pub fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, count)| *sum += count);
    }

    pub fn counts(&self) -> impl Iterator<Item = (Seen, u64)> {
        ALL.iter().copied().zip(self.0)
    }
}
