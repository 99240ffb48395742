//! Serves one request: a file of the page, an answer in JSON, or the stream of pictures.
//!
//! The routes under `api/` are between the page and this crate, which ship together. They are no public interface.

use std::io;
use std::net::TcpStream;
use std::str::FromStr;

use purview::{Entity, Session, Tick};
use serde::Serialize;

use crate::desk::Caller;
use crate::guard::Guard;
use crate::http::{self, PATIENCE, Refusal, Request, Status};
use crate::link::handle_bits;
use crate::search::Search;
use crate::source::{Focus, Source};
use crate::stream;

/// How many items a list on the card has, unless the page asks for more, and at most.
const LISTED: u64 = 50;
const MOST_LISTED: u64 = 1 << 16;

macro_rules! scripts {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../page/", $name)))),*] };
}

const SCRIPTS: &[(&str, &str)] = &scripts![
    "api.js",
    "camera.js",
    "card.js",
    "charts.js",
    "controls.js",
    "dom.js",
    "facts.js",
    "ground.js",
    "heights.js",
    "legend.js",
    "main.js",
    "map.js",
    "marks.js",
    "overlay.js",
    "picked.js",
    "search.js",
    "sessions.js",
    "timeline.js",
    "world.js"
];

enum Reply {
    File {
        content_type: &'static str,
        text: &'static str,
    },
    Json(serde_json::Result<Vec<u8>>),
    /// With how many ticks of a replay pass in a second.
    Pictures(Focus, f64),
}

pub(crate) fn serve(socket: &TcpStream, guard: &Guard, caller: &Caller) -> io::Result<()> {
    socket.set_write_timeout(Some(PATIENCE))?;
    socket.set_nodelay(true)?;
    let local = socket.local_addr()?.ip();
    match Request::read(socket)?.and_then(|request| route(guard.admit(&request, local)?, &request, caller)) {
        Ok(Reply::File { content_type, text }) => {
            http::respond(socket, Status::Ok, content_type, text.as_bytes())
        }
        Ok(Reply::Json(json)) => http::respond(socket, Status::Ok, "application/json", &json?),
        Ok(Reply::Pictures(focus, rate)) => stream::send_pictures(socket, caller, focus, rate),
        Err(refusal) => http::refuse(socket, refusal),
    }
}

fn route(path: &str, request: &Request, caller: &Caller) -> Result<Reply, Refusal> {
    const BAD_ID: Refusal = Refusal(Status::BadRequest, "An id must look like 12v0.");
    let handle = |name| request.parameter(name).map(|text| handle_bits(&text).ok_or(BAD_ID)).transpose();
    let focus = Focus {
        session: handle("session")?.map(Session::from_bits),
        tick: number(request, "tick")?.map(Tick),
    };
    let file = |content_type, text| Reply::File { content_type, text };
    Ok(match path {
        "" => file("text/html; charset=utf-8", include_str!("../page/index.html")),
        "style.css" => file("text/css; charset=utf-8", include_str!("../page/style.css")),
        "icon.svg" => file("image/svg+xml", include_str!("../page/icon.svg")),
        "api/pictures" => Reply::Pictures(focus, number(request, "rate")?.unwrap_or(0.0)),
        "api/report" => json(&ask(caller, move |source| source.report(focus))?),
        "api/entity" => {
            let id = Entity::from_bits(handle("id")?.ok_or(BAD_ID)?);
            let limit = number(request, "limit")?.unwrap_or(LISTED).min(MOST_LISTED) as usize;
            json(&ask(caller, move |source| source.describe(focus, id, limit))?)
        }
        "api/search" => {
            let mut search = Search::new(
                &request.parameter("text").unwrap_or_default(),
                number(request, "skip")?.unwrap_or(0),
            );
            json(&ask(caller, move |source| {
                source.search(focus, &mut search);
                search.results()
            })?)
        }
        _ => match SCRIPTS.iter().find(|&&(name, _)| name == path) {
            Some(&(_, text)) => file("text/javascript; charset=utf-8", text),
            None => return Err(Refusal(Status::NotFound, "There is no such page.")),
        },
    })
}

fn number<T: FromStr>(request: &Request, name: &str) -> Result<Option<T>, Refusal> {
    let number = request.parameter(name).map(|text| text.parse()).transpose();
    number.map_err(|_| Refusal(Status::BadRequest, "A tick, a rate or a count must be a number."))
}

fn ask<T: Send + 'static>(
    caller: &Caller,
    question: impl FnOnce(&mut dyn Source) -> T + Send + 'static,
) -> Result<T, Refusal> {
    caller
        .ask(question)
        .recv_timeout(PATIENCE)
        .map_err(|_| Refusal(Status::Unavailable, "The game is not answering."))
}

fn json(answer: &impl Serialize) -> Reply {
    Reply::Json(serde_json::to_vec(answer))
}
