use super::*;

const NO_CONFIG: &str = "rename-command CONFIG \"\"\n";

#[tokio::test]
async fn a_redis_that_can_lose_writes_is_refused_by_the_setting_to_change() {
    for (config, setting) in [
        ("".to_owned(), "`appendonly yes` and `appendfsync always`"),
        ("appendonly yes".to_owned(), "`appendfsync always`"),
        (format!("{NO_CONFIG}appendonly yes"), "`appendfsync always`"),
        (format!("{SYNCED}no-appendfsync-on-rewrite yes"), "`no-appendfsync-on-rewrite no`"),
    ] {
        let server = Server::start(&config).await;
        for _ in 0..3 {
            let why = refusal(&server.url()).await;
            assert!(why.contains(setting) && why.contains("`durability: relaxed`"), "{why}");
        }
        record(&open(&format!("{{url: '{}', durability: Relaxed}}", server.url())).await).await;
    }
}

#[tokio::test]
async fn eviction_is_refused_even_when_relaxed() {
    let server = Server::start(&format!("{NO_CONFIG}maxmemory-policy allkeys-lru")).await;
    let why = refusal(&format!("{{url: '{}', durability: relaxed}}", server.url())).await;
    assert!(why.contains("`maxmemory-policy`"), "{why}");
}

#[tokio::test]
async fn without_config_the_disk_counts_only_if_waitaof_proves_it() {
    let server = Server::start(&format!("{NO_CONFIG}{SYNCED}")).await;
    if server.try_ask::<()>("WAITAOF 0 0 1").is_ok() {
        record(&open(&server.url()).await).await;
    } else {
        assert!(refusal(&server.url()).await.contains("WAITAOF"));
    }
}

#[tokio::test]
async fn without_config_a_replica_confirms_each_write() {
    let primary = Server::start(NO_CONFIG).await;
    let replica = Server::replica_of(&primary, NO_CONFIG).await;
    let store = open(&primary.url()).await;
    let batch = record(&store).await;
    assert!(replica.ask::<bool>(&format!("EXISTS backorder:{{orders}}:c:{batch}")));

    replica.signal("STOP");
    assert!(store.record(ROUTE, call()).await.is_err());
    refuses(&store, "no live replica").await;
    replica.signal("CONT");
    record(&store).await;
    assert!(try_open(&replica.url()).await.is_err_and(|e| e.to_string().contains("is a replica")));
}

#[tokio::test]
async fn settings_are_checked_again_while_running() {
    let server = Server::start(SYNCED).await;
    let store = open(&server.url()).await;
    for (setting, bad, good) in
        [("appendfsync", "everysec", "always"), ("maxmemory-policy", "allkeys-lru", "volatile-lru")]
    {
        server.ask::<()>(&format!("CONFIG SET {setting} {bad}"));
        refuses(&store, setting).await;
        server.ask::<()>(&format!("CONFIG SET {setting} {good}"));
        record(&store).await;
    }
}

/// The old primary is alive, syncs every write and has no replica left: it looks like a sound
/// single server, but all that it takes from now on will be thrown away.
async fn a_deposed_primary_confirms_nothing(mut deployment: Deployment) {
    let store = open(&deployment.yaml).await;
    let mut confirmed = vec![record(&store).await];
    let sentinel = deployment.sentinels.pop();
    let [old, new] = deployment.pair_of(ROUTE);
    let writing = async {
        loop {
            confirmed.push(record(&store).await);
        }
    };
    let moved = async {
        tokio::task::yield_now().await;
        match &sentinel {
            Some(sentinel) => {
                until("it begins", || sentinel.try_ask::<()>("SENTINEL FAILOVER ledger").is_ok())
                    .await;
            }
            None => new.ask("CLUSTER FAILOVER TAKEOVER"),
        }
        until("the roles are swapped", || new.says("role:master") && old.says("role:slave")).await;
        record(&store).await
    };
    let last = tokio::select! { last = moved => last, () = writing => unreachable!() };
    confirmed.push(last);
    confirmed.sort_unstable();
    assert!(confirmed.is_sorted_by(|a, b| a < b), "a confirmed batch's number was given again");
    let calls = patiently(async || store.read(ROUTE, Part::Call, &confirmed).await).await;
    assert!(calls.iter().all(Option::is_some));
    assert_eq!(store.losses(), 0);
}

#[tokio::test]
async fn sentinel_failover_of_a_live_primary_loses_nothing() {
    a_deposed_primary_confirms_nothing(Deployment::sentinel(SYNCED).await).await;
}

#[tokio::test]
async fn cluster_takeover_from_a_live_primary_loses_nothing() {
    a_deposed_primary_confirms_nothing(Deployment::cluster(SYNCED).await).await;
}

#[tokio::test]
async fn a_lone_primary_needs_the_word_of_most_sentinels() {
    let mut deployment = Deployment::sentinel(SYNCED).await;
    let store = open(&deployment.yaml).await;
    deployment.sentinels.iter_mut().for_each(Server::kill);
    record(&store).await;
    deployment.pairs[0][1].kill();
    refuses(&store, "out of touch with a replica").await;
    for sentinel in &mut deployment.sentinels[..2] {
        sentinel.restart().await;
    }
    record(&store).await;
}

#[test]
fn a_cluster_replica_counts_until_a_majority_gives_it_up() {
    let nodes = "a 127.0.0.1:1@2 myself,master - 0 0 1 connected 0-99\n\
                 b 127.0.0.1:3@4 slave,fail? a 0 0 1 disconnected\n\
                 c 127.0.0.1:5@6 slave,fail a 0 0 1 disconnected\n\
                 d 127.0.0.1:7@8 slave e 0 0 2 connected\n";
    assert_eq!(crate::store::redis::durability::unfailed_replicas(nodes), 1);
}
