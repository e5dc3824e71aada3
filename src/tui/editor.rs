//! Opens files in the user's editor.

use std::fs;
use std::path::Path;
use std::process::{Command, ExitStatus};

use super::terminal::Screen;
use crate::install::MergeDraft;
use crate::util::error::{Error, IoContext, Result};

/// Runs the editor without a shell. `path` must be absolute, so that it cannot be taken for an
/// option.
pub fn open(screen: &mut Screen, path: &Path) -> Result<ExitStatus> {
    let setting = ["VISUAL", "EDITOR"]
        .iter()
        .filter_map(|name| std::env::var(name).ok())
        .find(|value| !value.trim().is_empty())
        .unwrap_or_default();
    let words = editor_words(&setting, std::path::MAIN_SEPARATOR)?;
    let Some((program, options)) = words.split_first() else {
        return Err(Error::new("No editor is set. Set $EDITOR or $VISUAL"));
    };
    // On Windows this also finds `code.cmd`. If nothing is found, starting it gives the reason.
    let found = which::which(program).unwrap_or_else(|_| program.into());
    let mut editor = Command::new(found);
    editor.args(options).arg(path);
    screen.lend("", || editor.status())?.map_err(|cause| {
        Error::new(format!("Cannot run the editor {program}: {cause}"))
            .hint("Set $VISUAL or $EDITOR to an editor that is installed.")
    })
}

/// Opens each draft in turn, as a temporary file, and takes in what was saved. The installed files
/// are not touched. As in git, an editor that fails calls the merge off.
pub fn merge(screen: &mut Screen, drafts: &mut [MergeDraft]) -> Result<()> {
    let parent = std::env::temp_dir();
    let parent = std::path::absolute(&parent).doing("read", &parent)?;
    for draft in drafts {
        let dir = tempfile::tempdir_in(&parent).doing("write in", &parent)?;
        let name = draft.name.file_name().unwrap_or("merge".as_ref());
        let path = dir.path().join(name);
        fs::write(&path, &draft.text).doing("write", &path)?;
        let status = open(screen, &path)?;
        draft.text = fs::read(&path).doing("read", &path)?;
        if !status.success() {
            return Err(Error::new(format!(
                "Not merged: the editor failed ({status})"
            )));
        }
    }
    Ok(())
}

/// Splits the editor's command as a shell would, except that on Windows a backslash escapes
/// nothing.
fn editor_words(setting: &str, path_separator: char) -> Result<Vec<String>> {
    // No environment variable can contain a NUL, so it can stand in for the backslash.
    let setting = if path_separator == '\\' {
        setting.replace('\\', "\0")
    } else {
        setting.to_owned()
    };
    let words = shell_words::split(&setting)
        .map_err(|cause| Error::new(format!("Invalid $EDITOR or $VISUAL: {cause}")))?;
    Ok(words.iter().map(|word| word.replace('\0', "\\")).collect())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_windows_path_keeps_its_backslashes() {
        let words =
            super::editor_words(r#""C:\Program Files\Editor\e.exe" -f C:\rc"#, '\\').unwrap();
        assert_eq!(words, [r"C:\Program Files\Editor\e.exe", "-f", r"C:\rc"]);
    }
}
