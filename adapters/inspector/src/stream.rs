//! Sends one browser a picture after another, each as its difference from the one before.
//!
//! The next picture is asked for only when the last is written, so a slow browser gets fewer and nothing piles up.
//!
//! A message is a section that holds seven sections, and a section is a little-endian `u32` length and that many bytes: the
//! chunks, the walls, the rows, the caption in JSON, the extras, the boxes and the tilts. Rows and extras are those that differ,
//! each after its slot. The other lists are empty if unchanged, and else a count and the items. An empty message says that the game
//! has not answered for a while.

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use purview::Tick;

use crate::desk::Caller;
use crate::http;
use crate::picture::Picture;
use crate::source::Focus;

/// The least time from one question to the next.
const INTERVAL: Duration = Duration::from_millis(30);
const HEARTBEAT: Duration = Duration::from_secs(2);

/// Returns when the browser or the inspector has gone. A replay goes on from the tick in focus, by `rate` ticks in a second.
pub(crate) fn send_pictures(
    mut socket: &TcpStream,
    caller: &Caller,
    focus: Focus,
    rate: f64,
) -> io::Result<()> {
    http::begin_stream(socket)?;
    let (mut last, start) = (None, Instant::now());
    loop {
        let (asked, ticks) = (Instant::now(), (start.elapsed().as_secs_f64() * rate) as u64);
        let focus = Focus { tick: focus.tick.map(|tick| Tick(tick.0.saturating_add(ticks))), ..focus };
        let answer = caller.ask(move |source| source.picture(focus));
        let picture = loop {
            match answer.recv_timeout(HEARTBEAT) {
                Ok(picture) => break picture,
                Err(RecvTimeoutError::Timeout) => socket.write_all(&0u32.to_le_bytes())?,
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            }
        };
        socket.write_all(&message(&picture, last.as_ref())?)?;
        let is_still = picture.caption.timeline.is_some() && rate == 0.0;
        last = Some(picture);
        wait(socket, if is_still { HEARTBEAT } else { INTERVAL }.saturating_sub(asked.elapsed()))?;
    }
}

/// Fails at once if the browser hangs up, which it does for every move of a replay's timeline.
fn wait(mut socket: &TcpStream, time: Duration) -> io::Result<()> {
    socket.set_read_timeout(Some(time.max(Duration::from_micros(1))))?;
    match socket.read(&mut [0]) {
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted
            ) =>
        {
            Ok(())
        }
        _ => Err(ErrorKind::ConnectionAborted.into()),
    }
}

fn message(picture: &Picture, last: Option<&Picture>) -> io::Result<Vec<u8>> {
    let sections = [
        list(&picture.chunks, last.map(|last| &last.chunks[..])),
        list(&picture.walls, last.map(|last| &last.walls[..])),
        changed_rows(&picture.rows, last.map_or(&[], |last| &last.rows)),
        serde_json::to_vec(&picture.caption)?,
        changed_rows(&picture.extras, last.map_or(&[], |last| &last.extras)),
        list(&picture.boxes, last.map(|last| &last.boxes[..])),
        list(&picture.tilts, last.map(|last| &last.tilts[..])),
    ];
    let (mut body, mut message) = Default::default();
    sections.iter().try_for_each(|section| put_section(&mut body, section))?;
    put_section(&mut message, &body).map(|()| message)
}

fn put_section(out: &mut Vec<u8>, bytes: &[u8]) -> io::Result<()> {
    out.extend(u32::try_from(bytes.len()).map_err(io::Error::other)?.to_le_bytes());
    out.extend(bytes);
    Ok(())
}

fn list<const N: usize>(items: &[[u32; N]], last: Option<&[[u32; N]]>) -> Vec<u8> {
    if last == Some(items) {
        return Vec::new();
    }
    [items.len() as u32].iter().chain(items.as_flattened()).flat_map(|word| word.to_le_bytes()).collect()
}

fn changed_rows<const N: usize>(rows: &[[u32; N]], last: &[[u32; N]]) -> Vec<u8> {
    let mut out = Vec::new();
    for slot in 0..rows.len().max(last.len()) {
        let [row, before] = [rows, last].map(|rows| rows.get(slot).copied().unwrap_or([0; N]));
        if row != before {
            out.extend((slot as u32).to_le_bytes());
            out.extend(row.map(u32::to_le_bytes).as_flattened());
        }
    }
    out
}
