//! What a client asks for in the address of its WebSocket.

pub struct Ticket {
    pub room: Option<String>,
    /// The number of the first goal to tell of. Without it, none is.
    pub goals: Option<u64>,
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
        let goals = get("goals").map(str::parse).transpose().map_err(|_| "goals must be a goal's number, such as 1")?;
        let role = match (get("steps"), get("watch")) {
            (Some(_), _) => Role::Guest,
            (None, Some(_)) => Role::Watch,
            (None, None) => Role::Keys(super::name::clean_for_action(get("name").unwrap_or_default())),
        };
        Ok(Self { room: get("room").map(Into::into), goals, role })
    }
}
