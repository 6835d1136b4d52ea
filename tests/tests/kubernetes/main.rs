//! Tests of the operator and the charts, through `kubectl` and `helm`. `tests/kubernetes` runs them.

mod charts;
mod harness;
mod measurements;
mod scenarios;

/// `tests/run` leaves this module out by its name.
mod in_a_cluster {
    use std::thread;

    use crate::harness::install::Install;
    use crate::harness::namespace::sweep;
    use crate::harness::runner::{Lane, Runner, scenarios};
    use crate::harness::{helm_route, manifest_route};
    use crate::scenarios::{
        budgets, certificates, definitions, deletion, faults, gitops, mistakes, monitoring, nodes, rolling, rules,
        serving, topics, users,
    };

    #[test]
    #[ignore = "needs a Kubernetes cluster: run tests/kubernetes"]
    fn every_scenario_passes() {
        let runner = Runner::from_environment();
        let crds = runner.lane("crds", definitions::NAMESPACES, definitions::namespace);
        let manifests = runner.lane("manifests", manifest_route::NAMESPACES, manifest_route::install);
        let helm = runner.lane("helm", helm_route::NAMESPACES, helm_route::install);
        sweep(&[]);

        // It deletes the CRDs, so it comes before all else.
        crds.in_turn(scenarios![definitions::a_helm_upgrade_adds_a_field_and_an_uninstall_keeps_the_resources]);
        manifest_route::apply_crds();

        thread::scope(|scope| {
            scope.spawn(|| on_the_manifests(&manifests));
            let charts = scope.spawn(|| on_the_charts(&helm));
            crds.in_turn(scenarios![
                definitions::a_resource_that_no_operator_has_seen_says_so,
                definitions::the_examples_are_accepted,
                rules::every_rule_refuses_with_its_sentence,
            ]);
            charts.join().unwrap();
            sweep(manifest_route::NAMESPACES);
        });

        // These need the cluster to themselves.
        manifests.in_turn(scenarios![
            serving::the_operator_serves_every_namespace_by_default,
            nodes::a_drain_waits_until_the_one_before_is_made_good,
            nodes::a_node_stops_and_starts,
            deletion::a_namespace_goes_with_its_cluster_its_topics_and_its_users,
        ]);
        sweep(&[]);
        runner.finish();
    }

    fn on_the_manifests(lane: &Lane<Install>) {
        lane.side_by_side(scenarios![
            serving::a_client_in_the_cluster_is_served,
            serving::a_client_outside_is_served_through_node_ports,
            serving::each_zone_has_a_bookie_with_a_journal_and_two_ledger_volumes,
            certificates::a_client_outside_is_served_over_tls,
            certificates::only_members_get_in_between_the_servers,
            gitops::no_child_looks_tracked_and_a_second_apply_changes_nothing,
            monitoring::every_metric_and_label_that_is_asked_for_is_served,
        ]);
        lane.in_turn(scenarios![
            gitops::a_reconcile_that_finds_nothing_changed_writes_nothing,
            faults::brokers_scale_out_and_in,
            faults::a_pod_of_each_kind_is_deleted,
            faults::the_data_path_needs_neither_the_operator_nor_the_kubernetes_api,
            budgets::a_second_eviction_waits_until_the_copies_are_back,
            rolling::a_restart_takes_one_pod_at_a_time_and_brokers_last,
            certificates::a_change_of_ca_goes_on_after_the_operator_is_stopped_in_each_step,
            certificates::expired_certificates_are_renewed_and_no_server_restarts,
            certificates::a_cluster_that_loses_every_secret_heals,
            deletion::records_and_offsets_outlive_every_resource,
        ]);
    }

    fn on_the_charts(lane: &Lane<Install>) {
        lane.side_by_side(scenarios![
            serving::a_client_in_the_cluster_is_served,
            serving::a_client_outside_is_served_through_node_ports,
            serving::given_endpoints_and_a_pod_template_are_used,
            certificates::a_broker_s_pod_needs_no_flags_though_listeners_have_logins,
            topics::a_large_number_passes_through_helm_whole,
            topics::a_topic_is_created_grown_and_changed,
            topics::an_existing_topic_is_adopted_and_never_shrunk,
            topics::drift_is_reverted_only_in_the_keys_of_the_resource,
            topics::the_first_claim_on_a_topic_wins,
            topics::another_namespace_owns_only_what_it_is_allowed,
            topics::a_topic_goes_with_its_resource_only_if_that_asks_for_it,
            topics::a_paused_topic_is_left_alone,
            users::a_tenant_s_pod_logs_in_with_its_secret_and_has_only_its_rights,
            users::a_certificate_logs_in_and_its_name_passes_to_no_other_namespace,
            users::a_given_password_is_awaited_and_followed_and_no_other_secret_is_touched,
            mistakes::a_missing_reference_is_named,
            mistakes::a_second_broker_on_one_bookie_gets_no_pods,
            mistakes::a_topic_that_cannot_be_made_says_why_until_it_is_mended,
        ]);
        lane.in_turn(scenarios![
            users::a_namespace_loses_what_it_is_no_longer_allowed_though_its_user_is_paused,
            mistakes::an_unknown_setting_restarts_no_pod,
            mistakes::a_service_that_is_refused_blocks_no_other_step,
            rolling::a_paused_broker_is_left_alone,
            rolling::a_bad_image_takes_one_pod_and_a_revert_brings_it_back,
            rolling::what_admission_changes_in_a_pod_restarts_nothing,
            faults::a_standby_operator_takes_over,
            certificates::a_listener_s_own_secrets_are_awaited_and_then_followed,
            serving::a_load_balancer_is_advertised_once_it_has_an_address,
            gitops::a_reconcile_that_finds_nothing_changed_writes_nothing,
            deletion::after_an_uninstall_the_old_password_and_ca_read_the_old_records,
            deletion::a_tenant_s_namespace_goes_and_its_user_is_withdrawn,
            deletion::a_namespace_of_retained_topics_goes_without_the_operator,
        ]);
    }

    #[test]
    #[ignore = "needs a Kubernetes cluster: run tests/kubernetes --chores"]
    fn every_chore_passes() {
        let runner = Runner::from_environment();
        manifest_route::apply_crds();
        for (subject, chores) in crate::scenarios::CHORES {
            runner.chores(subject, chores);
        }
        runner.finish();
    }

    #[test]
    #[ignore = "needs a Kubernetes cluster: run tests/kubernetes --measure"]
    fn figures_are_measured() {
        crate::measurements::print();
    }
}
