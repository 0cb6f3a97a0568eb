//! A loop's ports, by name and type.

use std::any::{Any, type_name};
use std::sync::Arc;

use super::Handle;
use crate::model::{Error, PortKind, SeatStatus};
use crate::ports::{Input, Output, StepInput};

/// # Ports
impl<S: ?Sized> Handle<S> {
    /// A sender for the loop's input of this name, so that a [`Host`](crate::Host) is the only registry needed.
    ///
    /// # Errors
    ///
    /// If there is no such input, or its values are not of the type `T`.
    pub fn input<T: Send + 'static>(&self, name: impl AsRef<str>) -> Result<Input<T>, Error> {
        self.port::<T, _>(PortKind::Input, name.as_ref()).map(Input::of)
    }

    /// The loop's output of this name, to [read](Output::read_from).
    ///
    /// # Errors
    ///
    /// If there is no such output, or its events are not of the type `T`.
    pub fn output<T: Send + 'static>(&self, name: impl AsRef<str>) -> Result<Output<T>, Error> {
        self.port::<T, _>(PortKind::Output, name.as_ref()).map(|log| Output { log })
    }

    /// The loop's step input of this name, to [join](StepInput::join).
    ///
    /// # Errors
    ///
    /// If there is no such step input, or its values are not of the type `T`.
    pub fn step_input<T: Clone + Send + 'static>(&self, name: impl AsRef<str>) -> Result<StepInput<T>, Error> {
        self.port::<T, _>(PortKind::StepInput, name.as_ref()).map(|seats| StepInput { seats })
    }

    /// The seats that are taken in all its step inputs. Like [`status`](Self::status), it never waits for the loop.
    pub fn seats(&self) -> Vec<SeatStatus> {
        self.link().about.ports.iter().filter_map(|entry| entry.port.stepped()).flat_map(|port| port.seats()).collect()
    }

    fn port<T, P: Any + Send + Sync>(&self, kind: PortKind, name: &str) -> Result<Arc<P>, Error> {
        let ports = self.link().about.ports.iter().map(|entry| &entry.port);
        let ports = ports.filter(|port| port.base().kind == kind && port.attached().is_none());
        let Some(port) = ports.clone().find(|port| port.name() == name) else {
            let known = ports.map(|port| port.name().into()).collect();
            return Err(Error::UnknownName { kind: kind.name(), name: name.into(), known });
        };
        let has = port.base().type_name;
        let asked = type_name::<T>();
        let port: Arc<dyn Any + Send + Sync> = port.clone();
        port.downcast().map_err(|_| Error::WrongPortType { kind, name: name.into(), has, asked })
    }
}
