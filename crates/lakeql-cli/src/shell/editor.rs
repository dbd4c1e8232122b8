//! The line editor: its keys, its prompt, its history, and when a statement is complete.

use std::borrow::Cow;
use std::path::PathBuf;

use lakeql::Engine;
use lakeql::sql::ends_statement;
use reedline::{
    ColumnarMenu, EditCommand, Emacs, FileBackedHistory, KeyCode, KeyModifiers, MenuBuilder,
    PromptEditMode, PromptHistorySearch, Reedline, ReedlineEvent, ReedlineMenu, ValidationResult,
    Validator, default_emacs_keybindings,
};

use super::commands::is_command;
use super::completion::Completion;
use super::highlighting::Highlighting;
use crate::failure::has_color;

const MENU: &str = "completions";
const HISTORY_LENGTH: usize = 10_000;

pub fn new(engine: &Engine) -> Reedline {
    let mut keys = default_emacs_keybindings();
    let complete = vec![ReedlineEvent::Menu(MENU.into()), ReedlineEvent::MenuNext];
    keys.add_binding(
        KeyModifiers::NONE,
        KeyCode::Tab,
        ReedlineEvent::UntilFound(complete),
    );
    keys.add_binding(
        KeyModifiers::SHIFT,
        KeyCode::BackTab,
        ReedlineEvent::MenuPrevious,
    );
    let break_line = ReedlineEvent::Edit(vec![EditCommand::InsertNewline]);
    keys.add_binding(KeyModifiers::ALT, KeyCode::Enter, break_line);
    let menu = ColumnarMenu::default().with_name(MENU).with_marker("> ");
    Reedline::create()
        .with_edit_mode(Box::new(Emacs::new(keys)))
        .with_validator(Box::new(Semicolon))
        .with_highlighter(Box::new(Highlighting))
        .with_completer(Box::new(Completion(engine.clone())))
        .with_menu(ReedlineMenu::EngineCompleter(Box::new(menu)))
        .with_quick_completions(true)
        .with_history(Box::new(history().unwrap_or_default()))
        .with_history_exclusion_prefix(Some(" ".into()))
        .with_ansi_colors(has_color(&std::io::stdout()))
        .use_bracketed_paste(true)
}

fn history() -> Option<FileBackedHistory> {
    let state = std::env::var_os("XDG_STATE_HOME").filter(|it| !it.is_empty());
    let state = state
        .map(PathBuf::from)
        .or(std::env::home_dir().map(|it| it.join(".local/state")));
    let folder = state?.join("lakeql");
    let mut builder = std::fs::DirBuilder::new();
    // Statements can hold signed URLs and personal data.
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(&folder).ok()?;
    FileBackedHistory::with_file(HISTORY_LENGTH, folder.join("history")).ok()
}

struct Semicolon;

impl Validator for Semicolon {
    fn validate(&self, line: &str) -> ValidationResult {
        match is_command(line) || ends_statement(line) {
            true => ValidationResult::Complete,
            false => ValidationResult::Incomplete,
        }
    }
}

pub struct Prompt;

impl reedline::Prompt for Prompt {
    fn render_prompt_left(&self) -> Cow<'_, str> {
        "lakeql".into()
    }

    fn render_prompt_right(&self) -> Cow<'_, str> {
        "".into()
    }

    fn render_prompt_indicator(&self, _: PromptEditMode) -> Cow<'_, str> {
        "> ".into()
    }

    fn render_prompt_multiline_indicator(&self) -> Cow<'_, str> {
        "   ...> ".into()
    }

    fn render_prompt_history_search_indicator(&self, search: PromptHistorySearch) -> Cow<'_, str> {
        format!(" (search: {})> ", search.term).into()
    }
}
