//! Shows on a terminal what a long run is doing.

use std::time::Duration;

use eltra_engine::Progress;
use indicatif::{HumanCount, ProgressBar, ProgressDrawTarget, ProgressStyle};
use tokio::task::JoinHandle;

/// A run that is over sooner shows nothing.
const DELAY: Duration = Duration::from_millis(400);
const TICK: Duration = Duration::from_millis(100);
const STEPS: u64 = 1000;

/// Dropping it clears the line.
pub(crate) struct Bar {
    bar: ProgressBar,
    ticker: JoinHandle<()>,
}

impl Bar {
    pub(crate) fn new() -> Self {
        let bar = ProgressBar::with_draw_target(Some(STEPS), ProgressDrawTarget::hidden());
        let shown = bar.clone();
        let ticker = tokio::spawn(async move {
            tokio::time::sleep(DELAY).await;
            shown.set_draw_target(ProgressDrawTarget::stderr());
            while !shown.is_hidden() && !shown.is_finished() {
                shown.tick();
                tokio::time::sleep(TICK).await;
            }
        });
        Self { bar, ticker }
    }

    pub(crate) fn show(&self, progress: Progress<'_>) {
        match progress {
            Progress::Started(task) => {
                self.bar.set_style(style("{spinner} {prefix} {msg} {elapsed}"));
                self.bar.set_prefix(task.to_owned());
                self.bar.set_message("");
                self.bar.set_position(0);
            }
            Progress::Moved(rows, fraction) => {
                if let Some(fraction) = fraction {
                    if self.bar.position() == 0 {
                        self.bar.set_style(style("{prefix} {bar:30} {percent:>3}% {msg} {elapsed}"));
                    }
                    self.bar.set_position((fraction * STEPS as f32).ceil() as u64);
                }
                self.bar.set_message(format!("{} rows", HumanCount(rows)));
            }
        }
    }

    /// Takes the line away while something is printed.
    pub(crate) fn suspend<T>(&self, print: impl FnOnce() -> T) -> T {
        self.bar.suspend(print)
    }

    pub(crate) fn clear(&self) {
        self.ticker.abort();
        self.bar.finish_and_clear();
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.clear();
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the template is valid")
}
