//! Builds the reports of many changes in parallel, and caches them.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::engine::plan::report::ReportInput;
use crate::examine::{Detail, Report};
use crate::git::Store;
use crate::util::error::Result;
use crate::util::sync::{self, map_in_parallel};

/// The progress of an examination, which another thread may read.
#[derive(Debug, Default)]
pub struct ExaminerProgress {
    done: AtomicUsize,
    total: AtomicUsize,
}

impl ExaminerProgress {
    /// How many changes are done, and the total. `None` while nothing is being examined.
    pub fn sample(&self) -> Option<(usize, usize)> {
        let done = self.done.load(Ordering::Relaxed);
        let total = self.total.load(Ordering::Relaxed);
        if done >= total {
            return None;
        }
        Some((done, total))
    }

    fn start(&self, total: usize) {
        self.done.store(0, Ordering::Relaxed);
        self.total.store(total, Ordering::Relaxed);
    }

    fn advance(&self) {
        self.done.fetch_add(1, Ordering::Relaxed);
    }
}

#[derive(Default)]
pub struct ReportCache {
    pub detail: Detail,
    pub progress: Arc<ExaminerProgress>,
    reports: HashMap<ReportInput, Arc<Report>>,
}

impl ReportCache {
    pub fn new(detail: Detail) -> Self {
        Self {
            detail,
            ..Self::default()
        }
    }

    /// One report for each input. A failure gives a flagged report, which is not cached.
    pub fn get_all(&mut self, store: &Store, inputs: &[ReportInput]) -> Vec<Arc<Report>> {
        for input in inputs {
            input.expect_files(store);
        }
        self.progress.start(inputs.len());
        let threads = store.settings().jobs.min(4 * sync::cores());
        let outcomes = map_in_parallel(inputs, threads, |input| {
            let outcome = self.get_or_build(store, input);
            self.progress.advance();
            outcome
        });

        let mut reports = Vec::new();
        for (input, outcome) in inputs.iter().zip(outcomes) {
            match outcome {
                Ok(report) => {
                    self.reports.insert(input.clone(), report.clone());
                    reports.push(report);
                }
                Err(error) => reports.push(Arc::new(input.unreadable(&error.message))),
            }
        }
        reports
    }

    fn get_or_build(&self, store: &Store, input: &ReportInput) -> Result<Arc<Report>> {
        if let Some(cached) = self.reports.get(input) {
            return Ok(cached.clone());
        }
        store.cancel().check()?;
        input.report(store, self.detail).map(Arc::new)
    }
}
