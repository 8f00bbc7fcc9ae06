//! Starts CubeCL's server thread on the tasks that it has gathered, without waiting for it.
//!
//! Each method of a client that does so also sleeps until the server answers, and waking a thread takes longer than a small
//! kernel. But the services of a device share one queue, and the handle of any service can flush it.

use std::collections::BTreeMap;
use std::sync::{Arc, RwLock};

use cubecl::prelude::Client;
use cubecl_common::device::{DeviceId, DeviceService, ServerUtilitiesHandle};
use cubecl_common::device_handle::DeviceHandle;

/// A service that exists only for its handle.
struct Queue;

impl DeviceService for Queue {
    fn init(_: DeviceId) -> Self {
        Self
    }

    fn utilities(&self) -> ServerUtilitiesHandle {
        Arc::new(())
    }
}

pub(super) fn flush_queue(client: &Client) {
    const NEVER_POISONED: &str = "nothing panics while it holds the handles";
    static HANDLES: RwLock<BTreeMap<DeviceId, DeviceHandle<Queue>>> = RwLock::new(BTreeMap::new());

    let device = client.service_id().device;
    if let Some(handle) = HANDLES.read().expect(NEVER_POISONED).get(&device) {
        return handle.flush_queue();
    }
    // CubeCL registers a service under a global lock, and other threads hold that lock while they wait for a server. So this
    // takes it on the server thread, and only once the queue is empty. A server that is gone is reported by whoever reads the results.
    let drained = client.exclusive(|| ());
    if let Ok(handle) = drained.and_then(|()| client.exclusive(|| DeviceHandle::new(device))) {
        HANDLES.write().expect(NEVER_POISONED).insert(device, handle);
    }
}

#[cfg(all(test, feature = "record", feature = "test-hooks"))]
mod tests {
    use std::sync::mpsc::channel;
    use std::thread;
    use std::time::Duration;

    use super::*;
    use crate::device::profile::limits_of;
    use crate::device::record::Recorder;

    /// It bounds a failure, which would otherwise hang.
    const PATIENCE: Duration = Duration::from_secs(60);

    #[test]
    fn a_flush_starts_the_clients_server_and_does_not_wait_for_it() {
        let client = Recorder::new(0, limits_of("sm_90")).client;
        let server = client.exclusive(|| thread::current().id()).unwrap();
        flush_queue(&client);

        let ((release, released), (report, reported)) = (channel(), channel());
        DeviceHandle::<Queue>::new(client.service_id().device).submit(move |_| {
            report.send((thread::current().id(), released.recv_timeout(PATIENCE))).unwrap();
        });
        flush_queue(&client);
        release.send(()).unwrap();
        assert_eq!(reported.recv_timeout(PATIENCE), Ok((server, Ok(()))));
    }
}
