//! Telling the host what is wanted, and what is here already.

use gix::negotiate::{Algorithm, Graph, Negotiator};
use gix::protocol::fetch::negotiate::one_round::State;
use gix::protocol::fetch::negotiate::{Action, Round};
use gix::protocol::fetch::{Arguments, Negotiate, RefMap, Response, Shallow, negotiate};
use gix::refs::file::Store;
use gix::{ObjectId, OdbHandle};

use crate::git::cache::want::{Extent, NO_BLOBS};

/// Asks for the listed refs, less the history that the local refs lead to.
pub(super) struct ForRefs<'a> {
    objects: &'a OdbHandle,
    refs: &'a Store,
    listed: &'a RefMap,
    extent: Extent,
    graph: Graph<'a, 'a>,
    negotiator: Box<dyn Negotiator>,
}

impl<'a> ForRefs<'a> {
    pub fn new(
        objects: &'a OdbHandle,
        refs: &'a Store,
        listed: &'a RefMap,
        extent: Extent,
    ) -> Self {
        let negotiator = Algorithm::Consecutive.into_negotiator();
        Self {
            objects,
            refs,
            listed,
            extent,
            graph: Graph::new(objects, None),
            negotiator,
        }
    }
}

impl Negotiate for ForRefs<'_> {
    fn mark_complete_and_common_ref(&mut self) -> gix::Result<Action> {
        let no_alternates = || Ok(std::iter::empty::<(Store, OdbHandle)>());
        negotiate::mark_complete_and_common_ref(
            self.objects,
            self.refs,
            no_alternates,
            &mut *self.negotiator,
            &mut self.graph,
            self.listed,
            &Shallow::NoChange,
            |_| false,
        )
    }

    fn add_wants(&mut self, arguments: &mut Arguments, is_here: &[bool]) -> bool {
        // A host that cannot filter sends the blobs too, which does no harm.
        if self.extent == Extent::Partial && arguments.can_use_filter() {
            arguments.filter(NO_BLOBS);
        }
        negotiate::add_wants(
            self.objects,
            arguments,
            self.listed,
            is_here,
            &Shallow::NoChange,
            |_| false,
        )
    }

    fn one_round(
        &mut self,
        state: &mut State,
        arguments: &mut Arguments,
        previous: Option<&Response>,
    ) -> gix::Result<(Round, bool)> {
        negotiate::one_round(
            &mut *self.negotiator,
            &mut self.graph,
            state,
            arguments,
            previous,
        )
    }
}

/// Asks for blobs by id. It names no commit that is here, or the host would take that commit's
/// blobs to be here too.
pub(super) struct ForBlobs<'a>(pub &'a [ObjectId]);

impl Negotiate for ForBlobs<'_> {
    fn mark_complete_and_common_ref(&mut self) -> gix::Result<Action> {
        Ok(Action::MustNegotiate {
            remote_ref_target_known: Vec::new(),
        })
    }

    fn add_wants(&mut self, arguments: &mut Arguments, _: &[bool]) -> bool {
        for id in self.0 {
            arguments.want(id);
        }
        !self.0.is_empty()
    }

    fn one_round(
        &mut self,
        _: &mut State,
        _: &mut Arguments,
        previous: Option<&Response>,
    ) -> gix::Result<(Round, bool)> {
        if previous.is_some() {
            return Err(gix::Error::from_error(std::io::Error::other(
                "the host sent no pack",
            )));
        }
        let round = Round {
            haves_sent: 0,
            in_vain: 0,
            haves_to_send: 0,
            previous_response_had_at_least_one_in_common: false,
        };
        Ok((round, true))
    }
}
