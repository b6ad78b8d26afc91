//! The model's files on disk.

#[cfg(test)]
mod tests;

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;

use super::hub::{Hub, PinnedFile, Release};
use super::{EmbedError, blocking, digest};

const TOKENIZER_PATH: &str = "tokenizer.json";
/// Where ONNX exports keep their weights, the preferred first.
const WEIGHTS_PATHS: [&str; 4] =
    ["onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx"];

#[derive(Debug, Clone)]
pub enum Folder {
    /// Ours: anything there but the pinned release is damage, and is replaced.
    Cache(PathBuf),
    /// The user's: any model there is used, and no file is ever replaced.
    Chosen(PathBuf),
}

#[derive(Debug, PartialEq)]
pub struct ModelFiles {
    pub tokenizer: PathBuf,
    pub weights: PathBuf,
}

impl Folder {
    pub fn cache(release: &Release) -> Result<Self, EmbedError> {
        let user = etcetera::choose_base_strategy().map_err(|_| EmbedError::NoCacheDirectory)?;
        let models = user.cache_dir().join("flotilla").join("models");
        Ok(Self::Cache(models.join(release.repository).join(release.revision)))
    }

    /// The files of the folder's model. Without one, `release` is fetched from `hub`, if given.
    pub async fn provide(
        &self,
        release: &Release,
        hub: Option<&Hub>,
    ) -> Result<ModelFiles, EmbedError> {
        let folder = self.clone();
        if let Some(files) = blocking(move || Ok(folder.users_model())).await? {
            return Ok(files);
        }
        // The weights come last: another process takes them as the sign of a complete model.
        Ok(ModelFiles {
            tokenizer: self.provide_file(release, release.tokenizer, hub).await?,
            weights: self.provide_file(release, release.weights, hub).await?,
        })
    }

    fn users_model(&self) -> Option<ModelFiles> {
        let Self::Chosen(dir) = self else {
            return None;
        };
        let mut candidates = WEIGHTS_PATHS.iter().map(|path| dir.join(path));
        Some(ModelFiles {
            weights: candidates.find(|path| path.is_file())?,
            tokenizer: dir.join(TOKENIZER_PATH),
        })
    }

    async fn provide_file(
        &self,
        release: &Release,
        file: PinnedFile,
        hub: Option<&Hub>,
    ) -> Result<PathBuf, EmbedError> {
        let folder = self.clone();
        let path = self.path_of(file);
        if blocking(move || folder.holds(file)).await? {
            return Ok(path);
        }
        let Some(hub) = hub else {
            return Err(EmbedError::DownloadForbidden { path });
        };
        let contents = hub.download(release, file).await?;

        let folder = self.clone();
        blocking(move || match write_atomically(&path, &contents) {
            Ok(()) => Ok(path),
            // Windows refuses to replace a file that a faster process has written and opened.
            Err(_) if matches!(folder.holds(file), Ok(true)) => Ok(path),
            Err(cause) => Err(EmbedError::file(&path, cause)),
        })
        .await
    }

    /// `false` means that the file may be written.
    fn holds(&self, file: PinnedFile) -> Result<bool, EmbedError> {
        let path = self.path_of(file);
        match (digest::of_file(&path), self) {
            (Ok(found), _) if found == file.sha256 => Ok(true),
            (Ok(_), Self::Cache(_)) => Ok(false),
            (Ok(_), Self::Chosen(_)) => Err(EmbedError::unusable(
                &path,
                "it is not the default model's, and no other ONNX model is beside it",
            )),
            (Err(cause), _) if cause.kind() == io::ErrorKind::NotFound => Ok(false),
            (Err(cause), _) => Err(EmbedError::file(&path, cause)),
        }
    }

    fn path_of(&self, file: PinnedFile) -> PathBuf {
        let (Self::Cache(dir) | Self::Chosen(dir)) = self;
        dir.join(file.path)
    }
}

/// Processes may race here without a lock: each renames a whole file with the same contents.
fn write_atomically(path: &Path, contents: &[u8]) -> io::Result<()> {
    let dir = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(dir)?;
    // A temporary file is private by default, but another user may have to read the model.
    let mut file = tempfile::Builder::new().make_in(dir, |path| fs::File::create_new(path))?;
    file.write_all(contents)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
