//! Shows on a terminal that long work is under way.

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError::Timeout};
use std::thread::JoinHandle;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

/// Work that ends sooner shows nothing.
const QUIET: Duration = Duration::from_millis(500);
const TICK: Duration = Duration::from_millis(100);

/// Spins until it is stopped or dropped.
pub struct Spinner(Option<(mpsc::Sender<()>, JoinHandle<()>)>);

impl Spinner {
    pub fn start(message: impl Fn() -> String + Send + 'static) -> Self {
        if !io::stderr().is_terminal() {
            return Self(None);
        }
        let (stop, stopped) = mpsc::channel();
        let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}");
        let bar = ProgressBar::new_spinner().with_style(style.expect("the template is valid"));
        let thread = std::thread::spawn(move || {
            let mut pause = QUIET;
            while stopped.recv_timeout(pause) == Err(Timeout) {
                bar.set_message(message());
                bar.tick();
                pause = TICK;
            }
            if pause == TICK {
                bar.finish_and_clear();
            }
        });
        Self(Some((stop, thread)))
    }

    /// `out`, on which the first write clears the spinner away.
    pub fn until_output<W: Write>(&mut self, out: W) -> impl Write + use<'_, W> {
        Output { spinner: self, out }
    }

    fn stop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            _ = thread.join();
        }
    }
}

impl Drop for Spinner {
    fn drop(&mut self) {
        self.stop();
    }
}

struct Output<'a, W> {
    spinner: &'a mut Spinner,
    out: W,
}

impl<W: Write> Write for Output<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.spinner.stop();
        self.out.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
