//! Who there is, and which sessions they have.

use stayline::domain::{Caller, OPERATOR};

pub const TENANTS: [&str; 2] = ["shop", "mall"];

/// Each tenant has one of each. Bob is both a customer and staff, and Fay and Olga have two roles.
const PEOPLE: [(&str, &[&str]); 5] = [
    ("ada", &[]),
    ("bob", &["staff"]),
    ("sam", &["staff"]),
    ("fay", &["finance", "staff"]),
    ("olga", &[OPERATOR, "manager"]),
];

/// One session, in all of its generations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Seat {
    pub tenant: &'static str,
    pub actor: &'static str,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Conversation(&'static str),
    /// A session of MCP tasks, numbered as it is first asked for.
    Standalone(usize),
}

/// The first and the last have the same address, and only their tenants keep them apart.
pub const SEATS: [Seat; 4] = [
    Seat { tenant: "shop", actor: "ada", kind: Kind::Conversation("default") },
    Seat { tenant: "shop", actor: "ada", kind: Kind::Conversation("second") },
    Seat { tenant: "shop", actor: "bob", kind: Kind::Conversation("default") },
    Seat { tenant: "mall", actor: "ada", kind: Kind::Conversation("default") },
];

impl Seat {
    pub fn owner(self) -> Caller {
        person(self.tenant, self.actor)
    }

    pub fn is_owned_by(self, caller: &Caller) -> bool {
        self.tenant == caller.tenant_id && self.actor == caller.actor_id
    }

    pub fn has_owner_of(self, other: Self) -> bool {
        (self.tenant, self.actor) == (other.tenant, other.actor)
    }

    pub fn is_standalone(self) -> bool {
        matches!(self.kind, Kind::Standalone(_))
    }

    /// A conversation's name.
    pub fn name(self) -> &'static str {
        let Kind::Conversation(name) = self.kind else { panic!("{self:?} is no conversation") };
        name
    }
}

pub fn person(tenant: &str, actor: &str) -> Caller {
    let (_, roles) = PEOPLE.into_iter().find(|(name, _)| *name == actor).unwrap();
    let roles = roles.iter().copied().map(String::from).collect();
    Caller { tenant_id: tenant.into(), actor_id: actor.into(), roles }
}

pub fn everyone() -> Vec<Caller> {
    TENANTS.into_iter().flat_map(|tenant| PEOPLE.map(|(actor, _)| person(tenant, actor))).collect()
}
