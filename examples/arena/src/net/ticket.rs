//! What a client asks for in the address of its WebSocket.

use frameloop::Cursor;

pub struct Ticket {
    pub room: Option<String>,
    /// Without it, no goal is told of.
    pub goals: Option<Goals>,
    pub role: Role,
}

pub enum Role {
    /// Plays at once under this name, with keys that act in whichever step comes next.
    Keys(String),
    Watch,
    /// Watches until it sends a secret, and then plays through a seat.
    Guest,
}

impl Ticket {
    /// Of a parameter that is given twice, the first counts.
    pub fn read(query: &[(String, String)]) -> Result<Self, &'static str> {
        let get = |name: &str| query.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str());
        let goals = get("goals").map(Goals::read).transpose()?;
        let role = match (get("steps"), get("watch")) {
            (Some(_), _) => Role::Guest,
            (None, Some(_)) => Role::Watch,
            (None, None) => Role::Keys(super::name::clean_for_action(get("name").unwrap_or_default())),
        };
        Ok(Self { room: get("room").map(Into::into), goals, role })
    }
}

/// Which goals a client wants to be told of.
pub enum Goals {
    /// From this number on.
    From(u64),
    /// Those that it has not seen, also where a crash has had their numbers used again.
    After(Cursor),
}

impl Goals {
    fn read(text: &str) -> Result<Self, &'static str> {
        match text.parse() {
            Ok(number) => Ok(Self::From(number)),
            Err(_) => {
                text.parse().map(Self::After).map_err(|_| "goals must be a goal's number, such as 1, or its cursor")
            }
        }
    }
}
