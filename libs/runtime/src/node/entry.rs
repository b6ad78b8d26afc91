//! How a call enters a process.

use http::{Extensions, HeaderMap};
use tonic::{Code, Status};

use crate::gate::{Admitted, SEAL_HEADER};
use crate::{Context, Node, Ticket, status};

impl Node {
    /// The context of a request that has come through a listener.
    pub fn context_of(
        &self,
        headers: &HeaderMap,
        extensions: &Extensions,
    ) -> Result<Context, Status> {
        let mut context = self.context();
        context.read_headers(headers);
        match (extensions.get::<Admitted>().cloned(), &self.security().guard) {
            (Some(Admitted { caller, by_member }), _) => {
                (context.caller, context.by_member) = (caller, by_member)
            }
            (None, None) => context.by_member = headers.contains_key(SEAL_HEADER),
            (None, Some(_)) => return Err(status::internal("a request bypassed the gate")),
        }
        Ok(context)
    }

    /// Counts a call that enters the process against its capacity, and against the caller's
    /// rate if it enters the fleet too.
    pub fn admit(&self, context: &Context) -> Result<Ticket, Status> {
        let mut ticket = self.ticket();
        ticket.add_call()?;
        let guard = self.security().guard.as_ref().filter(|_| !context.by_member);
        let Some(Err((rate, wait))) = guard.map(|guard| guard.count_call(&context.caller)) else {
            return Ok(ticket);
        };
        let (caller, wait) = (&context.caller, wait.as_secs_f32().ceil());
        let message = format!("{caller} is limited to {rate}. Try again in {wait} s.");
        Err(status::failure(Code::ResourceExhausted, "RATE_LIMITED", message))
    }

    /// An empty share of the process's capacity.
    pub fn ticket(&self) -> Ticket {
        self.0.admission.ticket()
    }
}
