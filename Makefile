# make            build build/baton
# make install    install under PREFIX (/usr/local), inside DESTDIR if that is given
# make package    leave a .deb in dist/
# make image      leave an OCI image in dist/, with no container engine
# make test       run the unit and end-to-end tests (T=EXPR: only the matching end-to-end tests)
# make interop    hand off between real controller-runtime and kopf operators (needs Go and PyPI)
# make catalogue  roll out bad and odd-looking versions with the default settings (T=EXPR: only those)
# make operators  upgrade real operators between two releases (T=NAME: only that one; WITHOUT=EXPR; needs Go)
# make vm-test    run Baton's image on real kubelets in two emulated machines (T=EXPR; needs root and Go)
# make package-test   build both from a clone, unpack them and use them
# make fuzz       fuzz each parser for a few seconds (SECONDS=N each; T=NAME: only that target)
# make model      check the Spin models of handoff and restarts
# make chaos      judge the promises under random faults (FAULTS=1000, SEED=N, T=KIND of work)
# make churn      see that memory and descriptors stay flat under load (MINUTES=60)
# make demo       roll 200 Deployments over to a newer controller manager, in waves
# make bench      measure Baton beside its peers (ARGS="drain --scale 0.1": see bench/run.py --help)
# make bundle     write an OLM bundle to dist/bundle (IMAGE=Baton's; ARGS=flags of baton install)
# make lint, make format, make clean
#
# SANITIZE=1 builds with ASan and UBSan; WERROR=1 makes warnings errors.

sanitize := $(filter 1,$(SANITIZE))

BUILD ?= $(if $(sanitize),build-sanitize,build)
BATON ?= $(abspath $(BUILD))/baton
# The system's interpreter is the one that sees the system's pytest.
PYTHON ?= /usr/bin/python3
PREFIX ?= /usr/local
WORKERS ?= 3
SECONDS ?= 6
export BATON

configure = cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING \
	-DBATON_SANITIZE=$(if $(sanitize),$(sanitizers)) \
	-DBATON_WERROR=$(if $(filter 1,$(WERROR)),ON,OFF)
sanitizers := address,undefined

.PHONY: all install package image test interop catalogue operators vm-test package-test
.PHONY: fuzz model chaos churn demo bench bundle lint format clean
.NOTPARALLEL:

define build
	@scripts/install-packages.sh build
	@$(configure) -DBUILD_TESTING=OFF -DCMAKE_INSTALL_PREFIX='$(PREFIX)'
	@cmake --build $(BUILD)
endef

all:
	$(build)

# What is shipped has no sanitizers, and its folders do not get the builder's umask.
install package image vm-test: sanitize :=
package: override PREFIX := /usr

install:
	$(build)
	@umask 022 && DESTDIR='$(DESTDIR)' cmake --install $(BUILD)

package:
	@scripts/install-packages.sh package
	$(build)
	@umask 022 && cd $(BUILD) && cpack -B package
	@mkdir -p dist && mv -v $(BUILD)/package/*.deb dist/

image:
	@scripts/install-packages.sh image
	$(build)
	@$(PYTHON) packaging/image.py $(BUILD) dist

test:
	@scripts/install-packages.sh build cluster test
	@scripts/install-kubernetes.sh tools
	@$(configure) -DBUILD_TESTING=ON
	@cmake --build $(BUILD)
	$(if $(T),,ctest --test-dir $(BUILD) --output-on-failure)
	$(PYTHON) -m pytest -n $(WORKERS) --dist loadfile $(if $(T),-k '$(T)') tests/e2e

interop: all
	@scripts/install-packages.sh cluster test interop
	@scripts/install-kubernetes.sh
	@scripts/install-interop.sh >/dev/null
	$(PYTHON) -m pytest -n 2 $(if $(T),-k '$(T)') tests/interop

# In two runs, because all entries at once can starve each other's operators on two cores.
catalogue: all
	@scripts/install-packages.sh cluster test
	@scripts/install-kubernetes.sh
	$(PYTHON) -m pytest -k '$(or $(T),test_bad_version)' tests/catalogue
	$(if $(T),,$(PYTHON) -m pytest -k 'not test_bad_version' tests/catalogue)

operators: all
	@scripts/install-packages.sh cluster test operators
	@scripts/install-operators.sh '$(T)'
	$(PYTHON) -m pytest -k '$(or $(T),test)$(if $(WITHOUT), and not ($(WITHOUT)))' tests/operators

vm-test: image
	@scripts/install-packages.sh cluster test interop vm
	$(PYTHON) -m pytest -s $(if $(T),-k '$(T)') tests/vm

package-test:
	@scripts/install-packages.sh build package image cluster test package-test
	@scripts/install-kubernetes.sh tools
	$(PYTHON) -m pytest $(if $(T),-k '$(T)') tests/package

fuzz:
	@scripts/install-packages.sh build fuzz
	@cmake -S . -B build-fuzz -G Ninja --log-level=WARNING -DCMAKE_C_COMPILER=clang \
		-DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS=-O1 -DBATON_FUZZ=ON \
		-DBATON_SANITIZE=$(sanitizers),fuzzer-no-link
	@cmake --build build-fuzz --target $(patsubst tests/fuzz/%.c,fuzz_%,$(wildcard tests/fuzz/*.c))
	@tests/fuzz/run.sh build-fuzz $(SECONDS) $(T)

model:
	@scripts/install-packages.sh model
	@tests/model/run.sh

chaos: all
	@scripts/install-packages.sh cluster test operators
	@scripts/install-kubernetes.sh
	@PYTHONPATH=tests $(PYTHON) -m chaos.campaign \
		$(FAULTS:%=--faults %) $(SEED:%=--seed %) $(T:%=--work %)

churn: all
	@scripts/install-packages.sh cluster test
	@scripts/install-kubernetes.sh
	@PYTHONPATH=tests $(PYTHON) -m chaos.churn $(MINUTES:%=--minutes %)

demo: all
	@scripts/install-packages.sh cluster
	@scripts/install-kubernetes.sh
	@$(PYTHON) tests/demo.py

bench: all
	@scripts/install-packages.sh cluster
	@scripts/install-kubernetes.sh
	@PYTHONPATH=tests $(PYTHON) bench/run.py $(ARGS)

bundle: all
	@scripts/install-packages.sh cluster
	@$(PYTHON) scripts/bundle.py --baton $(BATON) --into dist/bundle $(ARGS) \
		--image $(or $(IMAGE),$(error name Baton's image: make bundle IMAGE=REGISTRY/NAME:TAG))

lint:
	@scripts/install-packages.sh build test lint
	@$(configure) -DBUILD_TESTING=ON
	@cmake --build $(BUILD)
	@scripts/lint.sh check $(BUILD)

format:
	@scripts/install-packages.sh lint
	@scripts/lint.sh format

clean:
	rm -rf build build-sanitize build-fuzz dist $(BUILD)
