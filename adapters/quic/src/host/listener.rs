//! A socket that clients ask to join, with the thread that serves it.

use std::net::SocketAddr;

use super::end::HostEnd;
use super::gate::{Gate, Requests};
use crate::io::{Driver, Handle, Port};
use crate::wire::Hello;
use crate::{Error, Identity, Options};

#[derive(Debug)]
pub(super) struct Listener {
    requests: Requests,
    pub address: SocketAddr,
    driver: Driver<HostEnd>,
}

impl Listener {
    pub fn bind(address: SocketAddr, identity: &Identity, options: &Options) -> Result<Self, Error> {
        options.validate()?;
        let (driver, requests) = (Driver::start(options.threads)?, Requests::default());
        let gate = Gate::new(identity, options, &requests, driver.waker())?;
        let config = gate.config.clone();
        let accept = Box::new(move |endpoint: &mut _, incoming, buffer: &mut _| {
            gate.accept(endpoint, incoming, buffer)
        });
        let port = Port::bind(address, Some((config, accept)))?;
        let address = port.address()?;
        driver.add(port);
        Ok(Self { requests, address, driver })
    }

    /// The connections that have asked to join or to resume since the last call.
    pub fn hellos(&self) -> impl Iterator<Item = (Handle<HostEnd>, Hello)> + use<> {
        self.requests.take().filter_map(|link| {
            let hello = link.lock().take_hello()?;
            Some((link, hello))
        })
    }

    /// Has the thread send what has been queued.
    pub fn wake(&self) {
        self.driver.waker().wake();
    }
}
