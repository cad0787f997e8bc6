# Each of `demo`, `test`, `test-newest` and `benchmark` makes its own virtual environment.
PYTHON ?= python3
WORKERS ?= 2
# The newest that CuPy and the pinned torch have wheels for.
NEWEST_PYTHON ?= 3.14

# Packages are installed uncompiled, so the few modules that are used must be cached.
unexport PYTHONDONTWRITEBYTECODE

TEST := .venv-test/bin/python
# Idle threads of OpenMP and OpenBLAS would spin on the cores that other tests need.
PYTEST = OMP_WAIT_POLICY=passive OPENBLAS_THREAD_TIMEOUT=4 $(TEST) -m pytest -q
# Under scikit-learn's settings, not ours.
PATCHED := $(PYTEST) -c /dev/null -p no:cacheprovider -p tests.sklearn_suite.plugin --disable-warnings
SKLEARN_SUITE := $(PATCHED) --min-passed 2575 --pyargs sklearn.metrics.cluster.tests \
	$(addprefix sklearn.metrics.tests.test_,classification common ranking regression score_objects)
# Without the tests that spend their time on fitting.
MODEL_SELECTION_SUITE := $(PATCHED) --min-passed 145 \
	--pyargs $(addprefix sklearn.model_selection.tests.test_,classification_threshold search validation) \
	-k 'not (array_api or params_none) and (cross_validate or cross_val_score_ or not test_validation)'
# The demo's extra is cuda13, cuda12 or none. Its environment has no torch to match, so the driver
# decides, unless told otherwise: `make demo CUDA=12`.
CUDA = $(shell nvidia-smi --query-gpu=driver_version --format=csv,noheader 2>/dev/null \
	| awk -F. 'NR == 1 && $$1 + 0 >= 525 { print ($$1 >= 580 ? 13 : 12) }')
CUDA_EXTRA = $(CUDA:%=,cuda%)

.PHONY: demo check test lint test-host test-cuda test-sklearn test-sklearn-array-api test-newest benchmark

demo: .venv-demo/installed
	.venv-demo/bin/python -m examples.demo

check: lint
	$(PYTEST) -n $(WORKERS) --dist worksteal --quick

# Two at a time, so that no core idles while a suite starts, waits or ends.
test: .venv-test/installed
	$(MAKE) --no-print-directory -j2 lint test-host test-cuda test-sklearn test-sklearn-array-api

lint: .venv-test/installed
	$(TEST) -m ruff check
	$(TEST) -m ruff format --check
	$(TEST) -m mypy

test-host: .venv-test/installed
	$(PYTEST) -n $(WORKERS) --dist worksteal

test-cuda: .venv-test/installed
	$(PYTEST) -n $(WORKERS) --dist worksteal --cuda

test-sklearn: .venv-test/installed
	$(SKLEARN_SUITE)
	$(MODEL_SELECTION_SUITE)

test-sklearn-array-api: .venv-test/installed
	SCIPY_ARRAY_API=1 $(SKLEARN_SUITE)

# For CI. It needs micromamba, and takes the newest NumPy and scikit-learn.
test-newest: TEST := .venv-newest/bin/python
test-newest: .venv-newest/installed
	$(PYTEST) -p tests.without_torch -n $(WORKERS) --dist worksteal --quick
	$(PYTEST) -p tests.without_torch -n $(WORKERS) --dist worksteal tests/drop_in

benchmark: .venv-benchmark/installed
	.venv-benchmark/bin/python -m benchmarks

.venv-demo/installed: PACKAGES = -e '.[fast,plot$(CUDA_EXTRA)]' scikit-learn==1.9.1
.venv-test/installed: PACKAGES = -e '.[fast,plot,dask]' -r tests/requirements.txt
.venv-test/installed: tests/requirements.txt tests/requirements-no-torch.txt
.venv-newest/installed: PACKAGES = -e '.[fast,plot,dask]' -r tests/requirements-no-torch.txt
.venv-newest/installed: override PYTHON = .venv-python$(NEWEST_PYTHON)/bin/python
.venv-newest/installed: tests/requirements-no-torch.txt | .venv-python$(NEWEST_PYTHON)
.venv-benchmark/installed: PACKAGES = -e '.[fast,plot,dask]' -r benchmarks/requirements.txt
.venv-benchmark/installed: benchmarks/requirements.txt

.venv-%/installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --no-compile $(PACKAGES)
	touch $@

.venv-python$(NEWEST_PYTHON):
	micromamba create --yes --quiet --prefix $(CURDIR)/$@ --channel conda-forge python=$(NEWEST_PYTHON)
