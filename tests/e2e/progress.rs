//! A server stream as `notifications/progress`.

use serde_json::{Value, json};

use crate::support::{Http, MODERN, ProbeFleet, REVISIONS, Topology, eventually, probe_log};

in_both_topologies!(
    progress_is_flat_and_echoes_its_token,
    progress_arrives_while_the_work_runs,
    progress_increases_strictly,
    a_full_queue_of_steps_all_arrive,
    a_flood_is_coalesced_to_its_last_step,
    a_client_that_stops_reading_holds_up_no_work,
);

async fn progress_is_flat_and_echoes_its_token(topology: Topology) {
    let fleet = ProbeFleet::start(topology).await;
    for (revision, token) in
        REVISIONS.into_iter().zip([json!(0), json!("7"), json!(-7), json!("ü")])
    {
        let arguments = json!({"steps": [1], "messageLength": 2});
        let expected = [json!({"progressToken": token, "progress": 1.0, "message": "mm"})];
        let http = Http::new(&fleet.url, revision);
        assert_eq!(
            http.call_with_token("work", arguments.clone(), token.clone()).await.progress,
            expected
        );
        let mut stdio = fleet.stdio(revision).await;
        assert_eq!(stdio.call("work", arguments, Some(token)).await.progress, expected);
    }
}

#[tokio::test]
async fn the_token_may_be_an_argument_but_meta_wins() {
    let fleet = ProbeFleet::start(Topology::OneProcess).await;
    let tokens_seen = async |argument: Value, meta: Option<Value>| {
        let arguments = json!({"steps": [1], "progressToken": argument});
        let answer = fleet.stdio(MODERN).await.call("work", arguments, meta).await;
        answer.structured();
        answer.progress.iter().map(|params| params["progressToken"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(tokens_seen(json!("a"), None).await, [json!("a")]);
    assert_eq!(tokens_seen(json!(0), None).await, [json!(0)]);
    assert_eq!(tokens_seen(json!("a"), Some(json!(2))).await, [json!(2)]);
    for no_token in [json!(""), json!(null), json!(true), json!({})] {
        assert_eq!(tokens_seen(no_token, None).await, [] as [Value; 0]);
    }
}

#[tokio::test]
async fn without_a_token_the_answer_is_plain_json() {
    let fleet = ProbeFleet::start(Topology::OneProcess).await;
    let params = json!({"name": "work", "arguments": {"steps": [1, 2]}});
    let response = fleet.mcp().post("tools/call", params).send().await.unwrap();
    assert_eq!(response.headers()["content-type"], "application/json");
    assert_eq!(Http::read(response).await.structured(), &json!({"text": ""}));
}

async fn progress_arrives_while_the_work_runs(topology: Topology) {
    let fleet = ProbeFleet::start(topology).await;
    let arguments = json!({"steps": [1], "ending": "RESULT_WHEN_RELEASED"});
    let mut response = fleet.mcp().begin_call("work", arguments).await;
    let first = response.chunk().await.unwrap().unwrap();
    assert!(String::from_utf8_lossy(&first).contains("notifications/progress"));
    assert_eq!(fleet.probe.ended(), 0);
    fleet.probe.release();
    Http::read(response).await.structured();
}

async fn progress_increases_strictly(topology: Topology) {
    let fleet = ProbeFleet::start(topology).await;
    let arguments = json!({"steps": [0, 0, 2, 1, 2.5]});
    assert_eq!(
        fleet.mcp().call_with_token("work", arguments, json!(1)).await.steps(),
        [0.0, 2.0, 2.5]
    );
}

async fn a_full_queue_of_steps_all_arrive(topology: Topology) {
    let fleet = ProbeFleet::start(topology).await;
    let steps: Vec<f64> = (0..128).map(f64::from).collect();
    let answer = fleet.mcp().call_with_token("work", json!({"steps": steps}), json!(1)).await;
    assert_eq!(answer.steps(), steps);
}

async fn a_flood_is_coalesced_to_its_last_step(topology: Topology) {
    let fleet = ProbeFleet::start(topology).await;
    let arguments = json!({"steps": (1..=5000).collect::<Vec<_>>()});
    let steps = fleet.mcp().call_with_token("work", arguments, json!(1)).await.steps();
    assert!(steps.is_sorted_by(|earlier, later| earlier < later));
    assert_eq!((steps[0], steps[steps.len() - 1]), (1.0, 5000.0));
}

async fn a_client_that_stops_reading_holds_up_no_work(topology: Topology) {
    let fleet = ProbeFleet::start(topology).await;
    let mut stdio = fleet.stdio(MODERN).await;
    let arguments = json!({"steps": (0..1000).collect::<Vec<_>>(), "messageLength": 5000});
    let id = stdio.begin_call("work", arguments, Some(json!(1))).await;
    eventually("the work ends unread", async || fleet.probe.ended() == 1).await;
    eventually("a warning", async || probe_log().contains("progress notification is slow")).await;

    stdio.answer(id).await.structured();
    let next = stdio.call("echo", json!({}), None).await;
    assert!(next.progress.is_empty(), "progress came after the result");
}
