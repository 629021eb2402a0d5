//! Reads statements from a terminal, with line editing and a history that lasts.

use firesteel_common::{Result, VERSION};
use rustyline::error::ReadlineError;
use rustyline::{Config, DefaultEditor};

use super::{Script, Shell, is_exit};

const HISTORY_ENTRIES: usize = 1000;

pub fn run(shell: &Shell) -> Result<()> {
    let mut editor = DefaultEditor::with_config(Config::builder().max_history_size(HISTORY_ENTRIES)?.build())?;
    let history = std::env::home_dir().map(|home| home.join(".firesteel_history"));
    if let Some(path) = history.as_ref().filter(|path| path.exists()) {
        editor.load_history(path).unwrap_or_else(|error| tracing::warn!("Cannot read {}: {error}", path.display()));
    }
    eprintln!("Firesteel {VERSION}. End a statement with ; and cancel it with Ctrl-C. Ctrl-D exits.");
    while let Some(text) = read_statements(&mut editor, &format!("firesteel ({})> ", shell.session.database()))? {
        editor.add_history_entry(text.trim())?;
        if let Some(path) = &history {
            editor
                .append_history(path)
                .unwrap_or_else(|error| tracing::warn!("Cannot write {}: {error}", path.display()));
        }
        shell.run_script(&Script::of(text.clone()));
        if firesteel_syntax::split_statements(&text).0.into_iter().any(is_exit) {
            break;
        }
    }
    Ok(())
}

/// Lines, up to one that ends a statement. `None` at the end of the input.
fn read_statements(editor: &mut DefaultEditor, prompt: &str) -> Result<Option<String>> {
    let continuation = format!("{:>width$}", "> ", width = prompt.chars().count());
    let mut text = String::new();
    loop {
        match editor.readline(if text.is_empty() { prompt } else { &continuation }) {
            Ok(line) if text.is_empty() && is_exit(&line) => return Ok(None),
            Ok(line) if text.is_empty() && line.trim().is_empty() => {}
            Ok(line) => text.extend([&line, "\n"]),
            Err(ReadlineError::Interrupted) => text.clear(),
            Err(ReadlineError::Eof) => return Ok(None),
            Err(error) => return Err(error.into()),
        }
        let (statements, rest) = firesteel_syntax::split_statements(&text);
        let is_blank = |line: &str| line.trim().is_empty() || line.trim_start().starts_with("--");
        if !statements.is_empty() && rest.lines().all(is_blank) {
            return Ok(Some(text));
        }
    }
}
