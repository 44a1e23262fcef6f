//! An IR file, and what to compile it for.

use std::fs;
use std::path::{Path, PathBuf};

use crate::Problem;
use crate::shared::ir_files;

#[derive(Clone)]
pub struct Input {
    pub path: PathBuf,
    pub text: Vec<u8>,
    pub processor: String,
    pub features: String,
}

/// The arguments with which the commands of this package choose their inputs.
#[derive(clap::Args)]
pub struct Selection {
    /// IR files, and folders to search for them
    #[arg(required = true)]
    paths: Vec<PathBuf>,

    /// The processor for files whose name holds none, as `NAME.gfx942.ll` does
    #[arg(long)]
    mcpu: Option<String>,

    /// Features for every file
    #[arg(long, default_value = "", allow_hyphen_values = true)]
    mattr: String,
}

impl Input {
    /// The processor is the one in the file's name, as in `NAME.gfx942.ll`, or else `fallback`.
    pub fn read(path: &Path, fallback: Option<&str>) -> Result<Input, Problem> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let named = name.rsplit('.').find(|part| gfxc::processors().any(|known| known == *part));
        let processor = named.or(fallback).ok_or_else(|| {
            format!("the name of {} holds no processor; give one with --mcpu", path.display())
        })?;
        Ok(Input {
            path: path.to_owned(),
            text: fs::read(path)
                .map_err(|error| format!("cannot read {}: {error}", path.display()))?,
            processor: processor.to_owned(),
            features: String::new(),
        })
    }

    pub fn options(&self) -> gfxc::Options {
        gfxc::Options::new().processor(&self.processor).features(&self.features)
    }
}

impl Selection {
    pub fn inputs(&self) -> Result<Vec<Input>, Problem> {
        let read = |path: &PathBuf| {
            Ok(Input { features: self.mattr.clone(), ..Input::read(path, self.mcpu.as_deref())? })
        };
        let files = ir_files(&self.paths)?;
        if files.is_empty() {
            return Err("there are no `.ll` files there".into());
        }
        files.iter().map(read).collect()
    }
}
