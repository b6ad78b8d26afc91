//! What the policy lets a caller do, on every path.

use serde_json::json;

use crate::support::{ANALYZE, Secured, Topology, Upstream, eventually, names, shop};

in_both_topologies!(
    a_tool_that_is_not_granted_does_not_exist_on_any_path,
    memory_and_stored_outputs_belong_to_their_callers,
    a_rate_limit_counts_each_call_once,
    client_commands_show_their_token,
);

async fn a_tool_that_is_not_granted_does_not_exist_on_any_path(topology: Topology) {
    let upstream = Upstream::new(true);
    let server = upstream.serve(0);
    let settings = format!(
        "[registry.upstreams]\nup = {{ url = '{0}', expose = true }}\nsecret.url = '{0}'",
        server.url()
    );
    let key = "agent --tool *_tool* --tool up:e* --tool !up:exit";
    let secured = Secured::start(topology, &settings, &[key, "root"]).await;
    let (agent, root) = (secured.holder(0), secured.holder(1));
    root.tool("up_text").await;
    root.call("call_tool", json!({"tool_name": "secret:echo"})).await.structured();

    let listed = names(&agent.tools().await.into());
    assert_eq!(
        listed.iter().filter(|name| !name.contains("_tool")).collect::<Vec<_>>(),
        ["up_echo"]
    );
    let catalogue = agent.call("list_tools", json!({})).await;
    assert_eq!(catalogue.structured()["total"], listed.len());
    let found = agent.call("find_tools", json!({"query": "echo exit text memory logging"})).await;
    assert_eq!(names(&found.structured()["tools"]), ["up:echo"]);
    assert!(agent.open().await.result()["instructions"].as_str().unwrap().ends_with(": up."));

    upstream.script().calls.clear();
    for name in ["up:text", "up_text", "up:exit", "secret:echo", "secret:nothing", ANALYZE] {
        for runner in ["call_tool", "call_tool_summarized"] {
            let answer = agent.call(runner, json!({"tool_name": name, "arguments": shop()})).await;
            assert_eq!(answer.error(), format!("Tool '{name}' not found"));
            let suggestions =
                answer.result()["structuredContent"]["suggestions"].as_array().unwrap();
            assert!(
                suggestions
                    .iter()
                    .all(|it| it == "up:echo" || it.as_str().unwrap().contains("_tool"))
            );
        }
        assert_eq!(
            agent.call("get_tool_schema", json!({"tool_name": name})).await.reason(),
            "TOOL_NOT_FOUND"
        );
    }
    assert_eq!(agent.call("up_text", json!({})).await.response["error"]["code"], -32602);
    assert!(upstream.script().calls.is_empty());

    agent.call("up_echo", json!({})).await.result();
    assert_eq!(upstream.script().calls.len(), 1);
    assert_eq!(upstream.script().authorization, None);
    for process in [&secured.fleet.adapter, secured.fleet.host()] {
        assert!(!process.log().contains(secured.key(0)));
    }
}

async fn memory_and_stored_outputs_belong_to_their_callers(topology: Topology) {
    let secured =
        Secured::start(topology, "", &["a --workspace a-*", "b --workspace default"]).await;
    let (a, b) = (secured.holder(0), secured.holder(1));
    a.call("add_memory", json!({"text": "A's secret", "workspace_id": "a-1"})).await.structured();
    assert_eq!(a.call("add_memory", json!({"text": "x"})).await.reason(), "PERMISSION_DENIED");

    // Through the registry too, the service acts for the original caller.
    let search = json!({"query": "secret", "workspace_id": "a-1"});
    let relayed = json!({"tool_name": "search_memory", "arguments": search});
    assert!(a.call("call_tool", relayed.clone()).await.text().contains("A's secret"));
    assert!(
        b.call("call_tool", relayed).await.error().starts_with("key:b may not use the workspace")
    );
    assert!(b.call("get_stats", json!({})).await.text().contains("Total Memories: 1"));

    let summarized =
        a.call("call_tool_summarized", json!({"tool_name": "list_tools", "max_tokens": 100})).await;
    let read = json!({"output_id": summarized.structured()["output_id"]});
    assert!(a.call("read_output", read.clone()).await.text().contains("find_tools"));
    assert!(!b.call("read_output", read).await.reason().is_empty());

    let saved = async || {
        let stats = a.call("get_fleet_stats", json!({})).await;
        let tools = stats.structured()["tools"].as_array().unwrap().clone();
        tools
            .iter()
            .any(|tool| tool["name"] == "list_tools" && tool["tokens_saved"].as_u64() > Some(0))
    };
    eventually("reported", saved).await;
}

async fn a_rate_limit_counts_each_call_once(topology: Topology) {
    let secured = Secured::start(topology, "", &["slow --rate-limit 3/day", "other"]).await;
    let call = async |key| {
        secured
            .holder(key)
            .call("call_tool", json!({"tool_name": ANALYZE, "arguments": shop()}))
            .await
    };
    for _ in 0..3 {
        call(0).await.structured();
    }
    let refused = call(0).await;
    assert!(refused.reason() == "RATE_LIMITED" && refused.text().contains("Try again in"));
    call(1).await.structured();
}

async fn client_commands_show_their_token(topology: Topology) {
    let secured = Secured::start(topology, "", &["root --admin", "agent"]).await;
    let list_with =
        async |token: &str| secured.fleet.command(&["upstream", "list", "--token", token]).await;
    assert!(list_with(secured.key(0)).await.unwrap().contains("no upstreams"));
    assert!(list_with(secured.key(1)).await.unwrap_err().contains("may not administer"));
    assert!(list_with("wrong").await.unwrap_err().contains("the key is unknown"));

    for server in [secured.fleet.url(), format!("http://{}", secured.fleet.host().grpc)] {
        let mut call = secured.fleet.home.flotilla(&["call", "list_tools", "--server", &server]);
        assert!(
            call.env("FLOTILLA_TOKEN", secured.key(1)).output().await.unwrap().status.success()
        );
        let refusal = crate::support::Process::refusal(call.env_remove("FLOTILLA_TOKEN")).await;
        assert!(refusal.contains("API key"), "{refusal}");
    }
}
