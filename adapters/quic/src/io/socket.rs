//! A UDP socket that sends and receives in batches, where the system can.

use std::io::{self, IoSliceMut};
use std::net::SocketAddr;

use quinn_proto::{EcnCodepoint, Transmit};
use quinn_udp::{BATCH_SIZE, RecvMeta, UdpSocketState};
use socket2::{Domain, Type};

/// Every client is sent a tick's frame, and answers it, at the same moment. That overflows the usual 200 KB.
const SYSTEM_BUFFER_BYTES: usize = 4 << 20;

/// The most that the system joins into one read.
const READ_BYTES: usize = 1 << 16;

/// The most datagrams in one write, which keeps it below the limit of UDP.
const SEGMENTS: usize = 32;

#[derive(Debug)]
pub(super) struct Socket {
    pub socket: mio::net::UdpSocket,
    state: UdpSocketState,
}

pub(super) struct ReceiveBuffer(Vec<u8>);

impl ReceiveBuffer {
    pub fn new() -> Self {
        Self(vec![0; BATCH_SIZE * READ_BYTES])
    }
}

impl Socket {
    /// An IPv6 socket takes IPv4 too.
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        let socket = socket2::Socket::new(Domain::for_address(address), Type::DGRAM, None)?;
        // These are wishes: the system may grant less, or refuse.
        if address.is_ipv6() {
            let _ = socket.set_only_v6(false);
        }
        let _ = socket.set_recv_buffer_size(SYSTEM_BUFFER_BYTES);
        let _ = socket.set_send_buffer_size(SYSTEM_BUFFER_BYTES);
        socket.bind(&address.into())?;
        let state = UdpSocketState::new((&socket).into())?;
        Ok(Self { socket: mio::net::UdpSocket::from_std(socket.into()), state })
    }

    pub fn may_fragment(&self) -> bool {
        self.state.may_fragment()
    }

    pub fn segments(&self) -> usize {
        self.state.max_gso_segments().min(SEGMENTS)
    }

    /// Returns false if the system has no room now. Any other failure counts as a loss on the way.
    pub fn send(&self, transmit: &Transmit, contents: &[u8]) -> bool {
        let &Transmit { destination, ecn, size, segment_size, src_ip } = transmit;
        let ecn = ecn.and_then(|ecn| quinn_udp::EcnCodepoint::from_bits(ecn as u8));
        let transmit =
            quinn_udp::Transmit { destination, ecn, contents: &contents[..size], segment_size, src_ip };
        self.state.send((&self.socket).into(), &transmit).is_ok()
    }

    /// Reads one batch of datagrams, and returns whether more may be waiting.
    pub fn receive(
        &self,
        buffer: &mut ReceiveBuffer,
        mut take: impl FnMut(&RecvMeta, Option<EcnCodepoint>, &[u8]),
    ) -> bool {
        let mut parts = buffer.0.chunks_mut(READ_BYTES);
        let mut reads: [_; BATCH_SIZE] =
            std::array::from_fn(|_| IoSliceMut::new(parts.next().unwrap_or_default()));
        let mut metas = [RecvMeta::default(); BATCH_SIZE];
        let count =
            match self.socket.try_io(|| self.state.recv((&self.socket).into(), &mut reads, &mut metas)) {
                Ok(count) => count,
                // Windows reports here that an earlier datagram found nobody.
                Err(error) => return error.kind() == io::ErrorKind::ConnectionReset,
            };
        for (meta, read) in metas.iter().zip(&reads).take(count) {
            let ecn = meta.ecn.and_then(|ecn| EcnCodepoint::from_bits(ecn as u8));
            read[..meta.len].chunks(meta.stride.max(1)).for_each(|datagram| take(meta, ecn, datagram));
        }
        count == BATCH_SIZE
    }
}
