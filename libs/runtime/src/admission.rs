//! Sheds load: counts the calls and request bytes that a process holds.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tonic::{Code, Status};

use crate::{Limits, status};

#[derive(Debug)]
pub(crate) struct Admission {
    limits: Limits,
    calls: AtomicUsize,
    bytes: AtomicUsize,
}

impl Admission {
    pub fn new(limits: Limits) -> Arc<Self> {
        Arc::new(Self { limits, calls: 0.into(), bytes: 0.into() })
    }

    /// A ticket that holds nothing yet.
    pub fn ticket(self: &Arc<Self>) -> Ticket {
        Ticket { admission: Arc::clone(self), calls: 0, bytes: 0 }
    }

    pub fn calls(&self) -> usize {
        self.calls.load(Relaxed)
    }
}

/// A share of the process's capacity, given back on drop.
#[derive(Debug)]
pub struct Ticket {
    admission: Arc<Admission>,
    calls: usize,
    bytes: usize,
}

impl Ticket {
    /// Counts one call.
    pub fn add_call(&mut self) -> Result<(), Status> {
        let Admission { limits, calls, .. } = &*self.admission;
        if !take(calls, 1, limits.calls_in_flight) {
            return Err(overloaded("calls_in_flight", limits.calls_in_flight));
        }
        self.calls += 1;
        Ok(())
    }

    /// Counts `size` more bytes.
    pub fn add_bytes(&mut self, size: usize) -> Result<(), Status> {
        let Admission { limits, bytes, .. } = &*self.admission;
        if !take(bytes, size, limits.in_flight_bytes()) {
            return Err(overloaded("bytes_in_flight", limits.bytes_in_flight));
        }
        self.bytes += size;
        Ok(())
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.admission.calls.fetch_sub(self.calls, Relaxed);
        self.admission.bytes.fetch_sub(self.bytes, Relaxed);
    }
}

fn take(used: &AtomicUsize, amount: usize, limit: usize) -> bool {
    let within_limit = |used: usize| used.checked_add(amount).filter(|&sum| sum <= limit);
    used.fetch_update(Relaxed, Relaxed, within_limit).is_ok()
}

fn overloaded(setting: &str, value: impl Display) -> Status {
    let message = format!("The server is at limits.{setting} ({value}). Try again shortly.");
    status::failure(Code::ResourceExhausted, "OVERLOADED", message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn capacity_returns_when_a_ticket_is_dropped() {
        let bytes_in_flight = bytesize::ByteSize::b(10);
        let admission =
            Admission::new(Limits { calls_in_flight: 1, bytes_in_flight, ..Limits::default() });
        let mut first = admission.ticket();
        first.add_call().unwrap();
        first.add_bytes(8).unwrap();

        let mut second = admission.ticket();
        assert!(second.add_call().unwrap_err().message().contains("calls_in_flight (1)"));
        assert!(second.add_bytes(3).unwrap_err().message().contains("bytes_in_flight (10 B)"));

        drop(first);
        second.add_call().unwrap();
        second.add_bytes(10).unwrap();
    }
}
