//! The policy of a command: which formats take part, and whether a person is asked.

use std::sync::Arc;
use std::time::Duration;

use super::{ApplyOptions, Recovery};
use crate::engine::decide::gate;
use crate::engine::{Approver, Engine, Examined, Examiner, SkipPolicy};
use crate::examine::Detail;
use crate::git::Store;
use crate::install::{OnConflict, Overrides};
use crate::model::{FormatId, Inclusion, Location, Pinning, Request, Scope};
use crate::text;
use crate::util::error::Result;

/// What a command does with a project.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Read,
    /// Any write that is none of those below.
    Write,
    Update,
    /// A command that is only for an optional format, such as `pin` or `remove`.
    EditEntries,
    Undo,
    ListWrites,
}

/// Whether a person is there to look at a review.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Attendance {
    Attended,
    #[default]
    Unattended,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct WriteOptions {
    pub attendance: Attendance,
    pub locked: bool,
    pub pinning: Pinning,
    pub dry_run: bool,
    pub overrides: Overrides,
    pub min_age: Option<Duration>,
    pub cooldown: Option<Duration>,
    pub skip_policy: SkipPolicy,
    /// How much the front end will show of each change.
    pub detail: Detail,
}

/// What follows the planning of a write.
pub enum NextStep {
    /// A person decides, in the review.
    Review(Request),
    /// [`WriteOptions::approver`] decides.
    Write(Box<Examined>),
}

impl WriteOptions {
    fn may_review(&self) -> bool {
        self.attendance == Attendance::Attended && !self.dry_run && !self.locked
    }

    /// Who approves a write that nobody reviews.
    pub fn approver(&self) -> Approver<'static> {
        if self.overrides.opens_gate() {
            Approver::Force
        } else {
            Approver::Policy
        }
    }

    pub fn apply_options(&self) -> ApplyOptions {
        let on_conflict = if self.skip_policy.failures {
            OnConflict::LeaveOut
        } else {
            OnConflict::Fail
        };
        ApplyOptions {
            overrides: self.overrides,
            on_conflict,
            dry_run: self.dry_run,
        }
    }
}

impl Engine {
    /// `included` are the optional formats that the user named.
    pub fn open_for(
        location: &Location,
        store: Arc<Store>,
        operation: Operation,
        options: &WriteOptions,
        included: &[FormatId],
    ) -> Result<Self> {
        // A script that was written before an optional format was known must not start to change
        // its files. No such script pins or reviews, and an undo only follows a write.
        let inclusion = match operation {
            Operation::EditEntries | Operation::Undo | Operation::ListWrites => Inclusion::All,
            Operation::Update if options.may_review() => Inclusion::All,
            Operation::Read | Operation::Write | Operation::Update => {
                Inclusion::Only(included.to_vec())
            }
        };
        let only_reads = matches!(operation, Operation::Read | Operation::ListWrites);
        let recovery = if only_reads || options.dry_run {
            Recovery::Report
        } else {
            Recovery::Wait
        };
        let is_about_undo = matches!(operation, Operation::Undo | Operation::ListWrites);
        let is_a_review = operation == Operation::Update && options.may_review();
        let mut location = location.clone();
        if location.scope == Scope::Nearest && (is_about_undo || is_a_review) {
            location.scope = Scope::NearestOrAll;
        }
        let mut engine = Self::open_including(&location, store, recovery, &inclusion)?;
        if is_about_undo {
            engine.open_for_undo(&location)?;
            engine.other_roots.clear();
        }
        // A scheduled job must not stay green while it covers none of the repository's lockfiles.
        let may_be_scheduled = operation == Operation::Update || options.locked;
        if may_be_scheduled
            && !engine.has_project()
            && let Some(error) = engine.notice_of_other_roots()
        {
            return Err(error);
        }
        Ok(engine)
    }

    pub fn plan_write(&self, mut request: Request, options: &WriteOptions) -> Result<NextStep> {
        if !options.dry_run {
            self.can_apply(&request.goal)?;
        }
        request.locked = options.locked;
        request.keeps_going = options.skip_policy.failures;
        request.pinning = options.pinning;
        if let Some(cooldown) = options.cooldown {
            request.cutoff = Some(text::now().saturating_sub_unsigned(cooldown.as_secs()));
        }
        let always_reviews = options.may_review() && request.goal.is_for_review();
        if always_reviews && options.skip_policy == SkipPolicy::default() {
            return Ok(NextStep::Review(request));
        }

        // Whether a change is breaking is one of the details.
        let detail = if options.skip_policy.flagged {
            Detail::Full
        } else {
            options.detail
        };
        let mut examiner = Examiner::new(options.min_age, detail);
        // A collision with local changes is something for the person to decide.
        examiner.always_finds_work = options.may_review() && !options.overrides.replaces_edits();
        let examined =
            examiner.examine_skipping(self, request, options.skip_policy, options.overrides)?;
        let needs_a_person = gate::calls_for_a_person(&examined, options.approver());
        if always_reviews || (options.may_review() && needs_a_person) {
            return Ok(NextStep::Review(examined.request().clone()));
        }
        Ok(NextStep::Write(Box::new(examined)))
    }
}
