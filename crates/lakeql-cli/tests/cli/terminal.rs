//! The shell on a pseudo-terminal.

use std::io::{Read, Write};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use regex::Regex;

use crate::command::{BINARY, ENDLESS, Folder, assert_has};

const COLUMNS: u16 = 60;
const WHERE_IS_THE_CURSOR: &str = "\x1b[6n";
/// The editor turns bracketed paste on when it starts to read a statement.
const READY: &str = "\x1b[?2004h";

struct Terminal {
    child: Box<dyn Child + Send + Sync>,
    keys: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
    unread: Vec<u8>,
    _master: Box<dyn MasterPty + Send>,
}

impl Terminal {
    fn open(folder: &Folder) -> (Self, String) {
        let size = PtySize {
            cols: COLUMNS,
            ..PtySize::default()
        };
        let pair = native_pty_system().openpty(size).unwrap();
        let mut command = CommandBuilder::new(BINARY);
        command.arg("lake");
        command.cwd(folder.root());
        command.env_clear();
        command.env("TERM", "xterm");
        command.env("XDG_STATE_HOME", folder.path("state"));
        let (sender, output) = mpsc::channel();
        let mut screen = pair.master.try_clone_reader().unwrap();
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(count @ 1..) = screen.read(&mut bytes) {
                _ = sender.send(bytes[..count].to_vec());
            }
        });
        let mut terminal = Self {
            child: pair.slave.spawn_command(command).unwrap(),
            keys: pair.master.take_writer().unwrap(),
            output,
            unread: Vec::new(),
            _master: pair.master,
        };
        let greeting = terminal.prompt();
        (terminal, greeting)
    }

    fn press(&mut self, keys: &str) {
        self.keys.write_all(keys.as_bytes()).unwrap();
    }

    /// All that is shown up to `mark`, without styles and cursor movements.
    fn until(&mut self, mark: &str) -> String {
        let escapes = Regex::new(r"\x1b(\[[0-9;?]*[a-zA-Z]|[78])").unwrap();
        loop {
            while let Some(at) = find(&self.unread, WHERE_IS_THE_CURSOR) {
                self.unread.drain(at..at + WHERE_IS_THE_CURSOR.len());
                self.press("\x1b[1;1R");
            }
            if let Some(at) = find(&self.unread, mark) {
                let shown: Vec<_> = self.unread.drain(..at + mark.len()).collect();
                return escapes
                    .replace_all(&String::from_utf8_lossy(&shown), "")
                    .into_owned();
            }
            match self.output.recv_timeout(Duration::from_secs(60)) {
                Ok(bytes) => self.unread.extend(bytes),
                Err(_) => panic!("no {mark:?} in {:?}", String::from_utf8_lossy(&self.unread)),
            }
        }
    }

    fn prompt(&mut self) -> String {
        self.until(READY) + &self.until("> ")
    }

    fn enter(&mut self, keys: &str) -> String {
        self.press(keys);
        self.press("\r");
        self.prompt()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        _ = self.child.kill();
    }
}

fn find(bytes: &[u8], mark: &str) -> Option<usize> {
    bytes
        .windows(mark.len())
        .position(|window| window == mark.as_bytes())
}

#[test]
fn a_session_from_greeting_to_exit() {
    let folder = Folder::new();
    let (mut terminal, greeting) = Terminal::open(&folder);
    assert_has(&greeting, &["Found 3 tables: 3 csv."]);

    terminal.press("SELECT sum(total) + 1, NULL AS n, 'NULL' AS s\r");
    terminal.until("...> ");
    assert_has(
        &terminal.enter("FROM orders;"),
        &["31 │", " NULL │ \"NULL\"", "VARCHAR", "1 row"],
    );
    assert_has(
        &terminal.enter("FROM ordres;"),
        &["unknown table", "──────", "`sales.orders`"],
    );
    terminal.enter(".format jsonl");
    assert_has(&terminal.enter("FROM eu.items;"), &["{\"id\":1}"]);
    terminal.press("\x04");
    assert!(terminal.child.wait().unwrap().success());

    let (mut terminal, _) = Terminal::open(&folder);
    assert_has(&terminal.enter("\x1b[A"), &["FROM eu.items;", "1 row"]);
}

#[test]
fn a_table_fits_and_says_what_it_left_out() {
    let folder = Folder::new();
    let (mut terminal, _) = Terminal::open(&folder);
    let shown = terminal.enter("SELECT *, repeat('w', 99) w FROM range(99);");
    assert_has(&shown, &["99 rows (40 shown)", "…"]);
    let mut boxed = shown.lines().filter(|line| line.starts_with('│'));
    assert!(
        boxed.all(|line| line.chars().count() <= COLUMNS.into()),
        "{shown}"
    );
}

#[test]
fn tab_completes_keywords_tables_and_columns() {
    let folder = Folder::new();
    let (mut terminal, _) = Terminal::open(&folder);
    for (typed, completed) in [
        ("summ\t", "summarize"),
        (" sele\t", "select"),
        (" 1 FROM sales.o\t", "orders"),
        (" WHERE tot\t", "total"),
    ] {
        terminal.press(typed);
        terminal.until(completed);
    }
    assert_has(
        &terminal.enter(" > 10;"),
        &["FROM sales.orders WHERE total > 10;", "1 row"],
    );
    terminal.press("FROM ite\t");
    terminal.until("us.");
}

#[test]
fn a_long_query_shows_progress_and_ctrl_c_keeps_the_shell() {
    let folder = Folder::new();
    let (mut terminal, _) = Terminal::open(&folder);
    terminal.press(&format!("SELECT max(x + y) {ENDLESS};\r"));
    terminal.until("Ctrl-C stops it");
    terminal.press("\x03");
    assert_has(&terminal.prompt(), &["cancelled"]);
    assert_has(&terminal.enter("FROM orders;"), &["2 rows"]);
}
