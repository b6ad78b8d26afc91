//! An MCP server as a child process: started with little, and never left behind.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use process_wrap::tokio::{ChildWrapper, CommandWrap, KillOnDrop};
use rmcp::RoleClient;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{ChildStdin, ChildStdout, Command};
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::config::Secrets;
use crate::upstream::{Fault, Target};

/// What a child inherits, in any letter case, besides `LC_*`.
const INHERITED: &str = "PATH HOME USER LOGNAME SHELL TERM LANG TZ TMPDIR \
    HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY \
    SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE \
    APPDATA LOCALAPPDATA COMSPEC HOMEDRIVE HOMEPATH PATHEXT PROCESSOR_ARCHITECTURE PROGRAMDATA \
    PROGRAMFILES SYSTEMDRIVE SYSTEMROOT TEMP TMP USERNAME USERPROFILE WINDIR";

/// Holds the keys of the upstreams through which a process was started.
const ANCESTORS: &str = "FLOTILLA_ANCESTORS";

/// A child gets this long after its input closes, and again after SIGTERM.
const TIME_TO_EXIT: Duration = Duration::from_millis(500);

pub(super) type Pipes = AsyncRwTransport<RoleClient, ChildStdout, ChildStdin>;

/// Whether this process was started, directly or not, as the upstream with this key.
pub(crate) fn is_own_descendant(key: &str) -> bool {
    env::var(ANCESTORS).is_ok_and(|keys| keys.split(',').any(|ancestor| ancestor == key))
}

pub(super) struct Child {
    /// How it ended, once it has.
    epitaph: watch::Receiver<Option<String>>,
}

impl Child {
    /// The process, and those that it starts, end when `closing` fires.
    pub fn start(target: &Target<'_>, closing: &CancellationToken) -> Result<(Self, Pipes), Fault> {
        let mut process = wrapped(command(target)?).spawn().map_err(|error| {
            Fault::Setup(format!("cannot start {}: {error}", target.settings.target().1))
        })?;
        let (output, input) = (process.stdout().take(), process.stdin().take());
        let (output, input) = output.zip(input).expect("both are piped");
        let pipes = AsyncRwTransport::new_client(output, input)
            .with_max_line_length(target.node.limits().result_bytes());

        let errors = process.stderr().take().expect("it is piped");
        let last_words = drain(errors, target.name.to_owned(), Arc::clone(target.secrets));
        let (ended, epitaph) = watch::channel(None);
        let closing = closing.clone();
        target.node.spawn_to_completion(async move {
            let mut last_words = tokio::spawn(last_words);
            let status = supervise(process, &closing).await;
            let said = timeout(TIME_TO_EXIT, &mut last_words).await.ok().and_then(Result::ok);
            last_words.abort();
            ended.send_replace(Some(match said.filter(|said| !said.is_empty()) {
                Some(said) => format!("it ended ({status}) after writing: {said}"),
                None => format!("it ended ({status})"),
            }));
        });
        Ok((Self { epitaph }, pipes))
    }

    pub async fn exited(&self) {
        let _ = self.epitaph.clone().wait_for(Option::is_some).await;
    }

    /// Replaces a broken pipe's cause with how the process ended, if it has.
    pub async fn explain(&self, mut fault: Fault) -> Fault {
        if let Fault::NotSent(cause) | Fault::Lost(cause) = &mut fault
            && cause == super::faults::CLOSED
            && timeout(TIME_TO_EXIT, self.exited()).await.is_ok()
            && let Some(epitaph) = &*self.epitaph.borrow()
        {
            cause.clone_from(epitaph);
        }
        fault
    }
}

fn command(target: &Target<'_>) -> Result<Command, Fault> {
    let settings = &target.settings;
    let folder = settings.folder.join(settings.cwd.as_deref().unwrap_or("."));
    if !folder.is_dir() {
        return Err(Fault::Setup(format!("its cwd, {}, is no folder", folder.display())));
    }
    let ancestors = format!("{},{}", env::var(ANCESTORS).unwrap_or_default(), target.key);
    let mut command = Command::new(program(settings.target().1, &folder));
    command
        .args(&settings.args)
        .current_dir(folder)
        .env_clear()
        .envs(env::vars_os().filter(|(name, _)| is_inherited(name)))
        .envs(&settings.env)
        .env(ANCESTORS, ancestors)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    Ok(command)
}

/// Platforms disagree on where a relative program is looked for.
fn program(name: &str, folder: &Path) -> PathBuf {
    if Path::new(name).components().count() > 1 {
        return std::path::absolute(folder.join(name)).unwrap_or_else(|_| name.into());
    }
    // `npx` is `npx.cmd` there, and only `.exe` is implied.
    #[cfg(windows)]
    if let Ok(found) = which::which(name) {
        return found;
    }
    name.into()
}

fn is_inherited(name: &OsString) -> bool {
    let name = name.to_string_lossy().to_uppercase();
    name.starts_with("LC_") || INHERITED.split(' ').any(|inherited| inherited == name)
}

fn wrapped(command: Command) -> CommandWrap {
    let mut command = CommandWrap::from(command);
    command.wrap(KillOnDrop);
    #[cfg(unix)]
    command.wrap(process_wrap::tokio::ProcessGroup::leader());
    #[cfg(target_os = "linux")]
    command.wrap(process_wrap::tokio::PropagateThreadDeath::default());
    #[cfg(windows)]
    command.wrap(process_wrap::tokio::JobObject);
    command
}

/// Waits for the process to end, or ends it as MCP prescribes, and says how it went.
async fn supervise(mut process: Box<dyn ChildWrapper>, closing: &CancellationToken) -> String {
    closing.run_until_cancelled(process.inner_mut().wait()).await;
    if timeout(TIME_TO_EXIT, process.inner_mut().wait()).await.is_err() {
        #[cfg(unix)]
        {
            const SIGTERM: i32 = 15;
            let _ = process.signal(SIGTERM);
            let _ = timeout(TIME_TO_EXIT, process.inner_mut().wait()).await;
        }
    }
    // Even after a clean exit, for whatever it has started. It fails if there is nothing.
    let _ = process.start_kill();
    process.wait().await.map_or_else(|error| error.to_string(), |status| status.to_string())
}

/// Reads standard error to its end, so that the child never blocks, and returns the last lines.
async fn drain(
    mut errors: impl AsyncRead + Unpin,
    upstream: String,
    secrets: Arc<Secrets>,
) -> String {
    /// Far more than is shown, so that a secret is still whole when it is looked for.
    const KEPT: usize = 16 * 1024;
    const SHOWN: usize = 400;
    let mut tail = Vec::new();
    let mut chunk = vec![0; KEPT];
    while let Ok(length @ 1..) = errors.read(&mut chunk).await {
        tail.drain(..tail.len().saturating_sub(KEPT));
        let line_start =
            |tail: &[u8]| tail.iter().rposition(|&b| b == b'\n').map_or(0, |at| at + 1);
        let unlogged = line_start(&tail);
        tail.extend_from_slice(&chunk[..length]);
        if tracing::enabled!(tracing::Level::DEBUG) {
            for line in String::from_utf8_lossy(&tail[unlogged..line_start(&tail)]).lines() {
                tracing::debug!(upstream, line = secrets.redact(line), "standard error");
            }
        }
    }
    let text = secrets.redact(&String::from_utf8_lossy(&tail));
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    text[text.ceil_char_boundary(text.len().saturating_sub(SHOWN))..].to_owned()
}
