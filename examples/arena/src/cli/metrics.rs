//! The loops' and the connections' metrics, for Prometheus.

use std::time::Duration;

use metrics_exporter_prometheus::{BuildError, PrometheusBuilder, PrometheusHandle};

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// In seconds: close around the 16.7 ms of a frame, and on to a stall or a slow move. Without buckets the exporter
/// writes summaries, which cannot be added up across nodes.
const BUCKETS: [f64; 11] = [0.001, 0.002, 0.004, 0.008, 0.016, 0.032, 0.064, 0.25, 1.0, 4.0, 16.0];
/// Samples pile up until they are folded into the buckets, which would otherwise happen only on a scrape.
const UPKEEP_PERIOD: Duration = Duration::from_secs(1);

/// Makes this the process's recorder of metrics.
pub fn install() -> Result<PrometheusHandle, BuildError> {
    let metrics = PrometheusBuilder::new().set_buckets(&BUCKETS)?.install_recorder()?;
    let upkeep = metrics.clone();
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(UPKEEP_PERIOD).await;
            upkeep.run_upkeep();
        }
    });
    Ok(metrics)
}
