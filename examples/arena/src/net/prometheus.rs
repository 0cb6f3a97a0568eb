//! The loops' and the connections' metrics, for Prometheus.

use std::time::Duration;

use metrics_exporter_prometheus::{BuildError, PrometheusBuilder, PrometheusHandle};

/// In seconds, around the 16.7 ms of a frame.
const LATENESS_BUCKETS: [f64; 9] = [0.001, 0.002, 0.004, 0.008, 0.016, 0.032, 0.064, 0.25, 1.0];
/// Samples pile up until they are folded into the buckets, which would otherwise happen only on a scrape.
const UPKEEP_PERIOD: Duration = Duration::from_secs(1);

/// Makes this the process's recorder of metrics.
///
/// # Errors
///
/// If it has one already.
pub fn install_metrics() -> Result<PrometheusHandle, BuildError> {
    let metrics = PrometheusBuilder::new().set_buckets(&LATENESS_BUCKETS)?.install_recorder()?;
    metrics::gauge!("arena_clients").set(0);
    let upkeep = metrics.clone();
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(UPKEEP_PERIOD).await;
            upkeep.run_upkeep();
        }
    });
    Ok(metrics)
}
