"""Mt-KaHyPar's settings for the jobs that its own presets spend too long on."""

_SHARED = {
    "preset-type": "default",
    "c-type": "multilevel_coarsener",
    "c-rating-score": "heavy_edge",
    "c-rating-heavy-node-penalty": "no_penalty",
    "c-rating-acceptance-criterion": "best_prefer_unmatched",
    "c-use-two-hop": "true",
    "i-runs": 3,
    "i-min-adaptive-ip-runs": 1,
    "i-r-lp-type": "label_propagation",
    "i-r-lp-maximum-iterations": 5,
    "i-r-lp-rebalancing": "true",
    "i-r-fm-type": "kway_fm",
    "i-r-fm-multitry-rounds": 1,
    "r-rebalancer-type": "advanced_rebalancer",
    "r-lp-type": "label_propagation",
    "r-lp-unconstrained": "true",
    "r-lp-maximum-iterations": 5,
    "r-lp-relative-improvement-threshold": 0.001,
    "r-fm-type": "unconstrained_fm",
    "r-fm-seed-nodes": 25,
    "r-fm-release-nodes": "true",
    "r-fm-rollback-balance-violation-factor": 1,
    "r-fm-threshold-border-node-inclusion": 0.7,
    "r-fm-imbalance-penalty-min": 0.2,
    "r-fm-imbalance-penalty-max": 1,
    "r-fm-unconstrained-min-improvement": 0.002,
    # Its default stops a search by the clock, and one thread must always give the same answer.
    "r-fm-time-limit-factor": 1000,
}

# Few levels that each shrink the graph a lot: nearly the default's cut in a third of its time.
_LEAN = _SHARED | {
    "c-t": 12,
    "c-max-shrink-factor": 100,
    "p-max-louvain-pass-iterations": 2,
    "r-fm-multitry-rounds": 2,
    "r-fm-unconstrained-rounds": 2,
}
# Label propagation alone refines, which takes less than half of that time again.
_QUICK = _LEAN | {
    "p-enable-community-detection": "false",
    "i-runs": 1,
    "r-fm-type": "do_nothing",
    "r-lp-relative-improvement-threshold": 0.005,
}
# For V-cycles. Large clusters let the search move what single nodes cannot.
_POLISH = _SHARED | {
    "c-t": 5,
    "c-max-shrink-factor": 4,
    "p-enable-community-detection": "false",
    "r-fm-multitry-rounds": 5,
    "r-fm-unconstrained-rounds": 4,
}

PRESETS = {"quick": _QUICK, "lean": _LEAN, "polish": _POLISH}
