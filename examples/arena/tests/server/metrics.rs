//! What Prometheus reads from `/metrics`.

use std::collections::BTreeMap;

use crate::network::Server;
use crate::nodes::Cluster;

const OF_A_SERVER: [(&str, &str); 16] = [
    ("frameloop_dropped_seconds", "histogram"),
    ("frameloop_faults_total", "counter"),
    ("frameloop_frames_total", "counter"),
    ("frameloop_lateness_seconds", "histogram"),
    ("frameloop_net_closes_total", "counter"),
    ("frameloop_net_connections", "gauge"),
    ("frameloop_net_missed_steps_total", "counter"),
    ("frameloop_net_received_bytes_total", "counter"),
    ("frameloop_net_round_trip_seconds", "histogram"),
    ("frameloop_net_sent_bytes_total", "counter"),
    ("frameloop_net_skipped_views_total", "counter"),
    ("frameloop_net_views_total", "counter"),
    ("frameloop_port_depth", "gauge"),
    ("frameloop_port_refusals_total", "counter"),
    ("frameloop_seat_outcomes_total", "counter"),
    ("frameloop_steps_total", "counter"),
];

/// The page, after a guest has played and left.
async fn scrape(server: &Server) -> String {
    let guest = server.join("", "guest").await;
    server.wait_for("/metrics", "frameloop_seat_outcomes_total").await;
    server.wait_for("/metrics", "frameloop_net_round_trip_seconds").await;
    guest.leave().await.unwrap();
    server.wait_for("/metrics", "frameloop_net_closes_total").await
}

/// Each metric's type, having checked it against Prometheus's conventions.
fn types(page: &str) -> BTreeMap<&str, &str> {
    let comments = |prefix| page.lines().filter_map(move |line| line.strip_prefix(prefix)?.split_once(' '));
    let (types, helps): (BTreeMap<_, _>, BTreeMap<_, _>) =
        (comments("# TYPE ").collect(), comments("# HELP ").collect());
    for (name, kind) in &types {
        assert!(helps.get(name).is_some_and(|help| !help.is_empty()), "{name} has no help");
        assert_eq!(name.ends_with("_total"), *kind == "counter", "{name} is a {kind}");
        assert_eq!(name.ends_with("_seconds"), *kind == "histogram", "{name} is a {kind}");
    }
    types
}

#[tokio::test]
async fn every_metric_has_help_and_its_type_and_lateness_keeps_its_buckets() {
    let server = Server::start("").await;
    let page = scrape(&server).await;
    assert_eq!(types(&page), OF_A_SERVER.into());

    let bounds = page.lines().filter_map(|line| line.strip_prefix("frameloop_lateness_seconds_bucket{le=\""));
    let bounds: Vec<_> = bounds.map(|rest| rest.split_once('"').unwrap().0).collect();
    assert_eq!(bounds.join(" "), "0.001 0.002 0.004 0.008 0.016 0.032 0.064 0.25 1 4 16 +Inf");
    let (_, head, _) = server.ask("/metrics", &server.bearer(), None).await;
    assert!(head.contains("content-type: text/plain; version=0.0.4"), "{head}");
}

#[tokio::test]
async fn a_node_adds_the_clusters_metrics_before_their_first_event() {
    let cluster = Cluster::new();
    let page = scrape(&cluster.start("").await).await;
    let (of_the_cluster, others): (BTreeMap<_, _>, _) =
        types(&page).into_iter().partition(|(name, _)| name.starts_with("frameloop_cluster_"));
    let mut expected = BTreeMap::from(OF_A_SERVER);
    expected.extend([("frameloop_saves_total", "counter"), ("frameloop_failed_saves_total", "counter")]);
    assert_eq!((of_the_cluster.len(), others), (16, expected));
    assert!(page.contains("\nframeloop_cluster_move_seconds_count 0\n"), "{page}");
}
