//! Who there is, and which sessions they have.

use stayline::engine::{Address, Caller, OPERATOR};

pub const TENANTS: [&str; 2] = ["shop", "mall"];

/// Each tenant has one of each. Bob is both a customer and staff, and Fay has two roles.
const PEOPLE: [(&str, &[&str]); 5] = [
    ("ada", &[]),
    ("bob", &["staff"]),
    ("sam", &["staff"]),
    ("fay", &["finance", "staff"]),
    ("olga", &[OPERATOR]),
];

/// One session, in all of its lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Seat {
    pub tenant: &'static str,
    pub actor: &'static str,
    pub name: &'static str,
}

/// The first and the last have the same address, and only their tenants keep them apart.
pub const SEATS: [Seat; 4] = [
    Seat { tenant: "shop", actor: "ada", name: "default" },
    Seat { tenant: "shop", actor: "ada", name: "second" },
    Seat { tenant: "shop", actor: "bob", name: "default" },
    Seat { tenant: "mall", actor: "ada", name: "default" },
];

impl Seat {
    pub fn find(tenant: &str, address: Address) -> Self {
        let found = SEATS.into_iter().find(|it| it.tenant == tenant && it.address() == address);
        found.unwrap_or_else(|| panic!("{tenant} has no session at {address}"))
    }

    pub fn owner(self) -> Caller {
        person(self.tenant, self.actor)
    }

    pub fn address(self) -> Address {
        Address::of_session(self.actor, self.name)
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
