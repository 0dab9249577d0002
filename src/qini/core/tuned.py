"""Every constant that was chosen by simulation. They are all ours, and come from no theory.

`benchmarks/coverage_study.py` and `benchmarks/decision_study.py` check them, on the designs that they were
tuned on and on others. Run both after changing one.
"""

from qini.core.corrections import InfluenceCorrection, OutcomeCorrection

# The small-sample correction for each kind of statistic.
UPLIFT = OutcomeCorrection(unseen_responses=0.5)
QINI_AREA = OutcomeCorrection(unseen_responses=0.5, df_growth=1 / 20)
INEQUALITY = InfluenceCorrection(offset=2.0, slope=1.25)
RANKING = InfluenceCorrection(offset=2.0, slope=0.25)

# A unit that holds much of a total drags the estimate to itself, and so shows almost no influence. No
# interval or test rests on fewer effective units than this.
MIN_UNITS = 4
# Nor does an interval of inequality, a top share, or one arm of a plan rest on fewer rows than this.
MIN_ROWS = 10
# Clusters that each hold less of the weight than this are too many for their number to matter.
NEGLIGIBLE_CLUSTER = 1 / 4000

# A ranking with fewer effective units than this takes Student's distribution.
MIN_UNITS_FOR_NORMAL = 30
# The few events seen may all sit at one end of a ranking, as when a rare flag catches none. A Gini's
# variance is at least what this many would add at the other end.
UNSEEN_EVENTS = 4

# In a smaller group every measure of inequality is so low that the group would seem the more equal.
MIN_ROWS_TO_COMPARE, MIN_UNITS_TO_COMPARE = 40, 10
# This share of people at each end of a Lorenz curve rests on too few rows to contradict the rest.
LORENZ_TAIL = 0.01

# A score gives away an outcome if one cut misplaces no more than the first part of the rarer outcome in one
# arm, with the other arm nearly absent from that side; or no more than the second part in both arms.
MISPLACED_IN_ONE_ARM, MISPLACED_IN_BOTH_ARMS = 0.05, 0.005

# The prior on how uplift varies along a ranking, which `uplift.posterior` explains. Each dict gives the
# chance of a value, and sizes are in standard errors of the average uplift.
SHAPE_OF_ALL_RANKINGS, SHAPE_OF_ONE_RANKING, SHARP_STEP = 0.63, 0.22, 0.15
LINE = 0.3  # A smooth shape is a line in the normal score z, or else tanh(z - centre).
CENTRES = {-1.5: 0.1, -0.75: 0.1, 0.0: 0.15, 0.75: 0.15, 1.5: 0.15, 2.25: 0.05}
AMPLITUDES = {0.0: 0.08, 1.0: 0.275, 2.0: 0.275, 4.0: 0.185, 8.0: 0.09, 20.0: 0.04, -2.0: 0.045, -8.0: 0.01}
AMPLITUDE_SPREAD = 0.4  # The standard deviation about each amplitude, as a part of it.
ROUGHNESS = {0.05: 0.5, 1.0: 0.25, 2.5: 0.17, 6.0: 0.06, 15.0: 0.015, 50.0: 0.003, 200.0: 0.001, 2e3: 0.001}

# The rest are for the Gini of a published table. They are ours too, and `benchmarks/grouped_accuracy.py`
# checks them against the Ginis published with such tables.

# The open top bracket has a Pareto tail. Two brackets alone often suggest a heavier one than is there.
MIN_PARETO_SHAPE = 2.0
DEFAULT_PARETO_SHAPE = 3.0  # This serves where the top two brackets give no estimate.
MIN_TOP_MEAN = 1.05  # The top's mean is at least this many times its lower limit.

# Where a table has too few points to fix a GB2 distribution, a faint ridge penalty on the logs of 1/a, p and
# q - 1/a pulls them towards a usual shape of incomes. No log may move further than GB2_MAX_LOG_SHIFT.
GB2_USUAL_SHAPE = (0.4, 1.0, 0.8)
GB2_RIDGE = 1e-5
GB2_MAX_LOG_SHIFT = 4.0

# The rest are for trees. `benchmarks/tree_quality.py` and `benchmarks/tree_simulation.py` check them.

# Each side of an `UpliftTree`'s split needs so many rows of each arm, and of a 0/1 outcome so many events.
TREE_MIN_ARM_ROWS, TREE_MIN_ARM_EVENTS = 25, 5
# To put categories in order, each is given this many more rows at its node's mean.
CATEGORY_PRIOR_ROWS = 10

# A forest's costs of a split, which `trees.kernels.SplitRules` explains.
FOREST_SEARCH_COST, FOREST_IMBALANCE_COST = 1, 3
# Each side of a forest's split needs this many rows of each arm. It needs more in proportion to the outcome's
# kurtosis, up to one part in so many of the smaller arm.
FOREST_MIN_ARM_ROWS, ARM_ROWS_PER_KURTOSIS, PARTS_OF_SMALLER_ARM = 5, 2, 20
# The baseline is boosted in rounds of a few pairs of trees, until one leaves this part of the variance.
BASELINE_DEPTH, BASELINE_MIN_LEAF_ROWS, BASELINE_PAIRS = 6, 20, 4
BASELINE_MAX_ROUNDS, BASELINE_STALLED = 4, 0.8
# A split is half trusted at this merit: on a logistic curve of this width, and on a cubic one.
LOGISTIC_MERIT, LOGISTIC_WIDTH, CUBIC_MERIT = 8, 3, 16
# The normal prior on the weights of the trend and of the four ways of trusting splits.
BLEND_MEANS, BLEND_DEVIATIONS = (0.4, 0.55, 0.1, 0.05, 0.0), (0.6, 0.6, 0.7, 2.0, 0.25)
# This part of those means always stays, so that a signal too faint to show can still rank.
MIN_BLEND = 0.05
# The trend's priors run from few strong terms to many weak ones. Each has the chance that a term matters, and
# then its variance in squared standard errors. A fit takes only the terms that show most by themselves.
TREND_PRIORS = ((0.05, 20.0), (0.15, 10.0), (0.5, 4.0), (0.9, 1.5))
TREND_MAX_TERMS = 48
