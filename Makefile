# `make` builds build/ketamux. README.md and docs/architecture.md list the other targets.
ifeq ($(MAKELEVEL),0)
MAKEFLAGS += -j$(shell nproc) --no-print-directory
endif

# Else make would try to link each dependency list from an object of the same name.
MAKEFLAGS += --no-builtin-rules

BUILD ?= build
PREFIX ?= /usr/local
# The folder under share/zsh. Debian's packages use vendor-completions.
ZSH_COMPLETIONS ?= site-functions
CXXFLAGS ?= -O2
# For the folders that no request passes through. They follow CXXFLAGS on the command line.
COLD_FLAGS ?= -O1
PYTHON := /usr/bin/python3
# Debian puts twemproxy, which the benchmark runs, in sbin.
export PATH := $(PATH):/usr/sbin

LIBRARIES := libevent_core libevent_extra libxxhash yaml-cpp spdlog fmt nlohmann_json CLI11 prometheus-cpp-core \
  nettle zlib libmurmurhash libssl libcrypto libevent_openssl libcares libsystemd
WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wno-missing-field-initializers
COMPILE_FLAGS = -std=c++20 -I. -pthread $(WARNINGS) $(shell pkg-config --cflags $(LIBRARIES))
LINK_FLAGS = -pthread -Wl,--as-needed $(shell pkg-config --libs $(LIBRARIES)) -lhashkit

# A *unit* is one folder's .cc files, compiled in one go: most of the time goes to the headers that they share, and
# [[gnu::flatten]] then reaches across the folder. So two files of a folder must not define the same private name.
folders = $(patsubst %/,%,$(sort $(dir $(shell find $(1) -name '*.cc'))))
units = $(patsubst %,$(BUILD)/%.unit.o,$(call folders,$(1)))

PROGRAM := $(call units,conf proxy ring)
COLD := $(call units,conf proxy/app proxy/control proxy/fleet proxy/notices proxy/security)
# What the tests link: all but the process around the workers and the control code.
CORE := $(filter-out $(call units,proxy/app proxy/control/discovery proxy/fleet/stores),$(PROGRAM))
PRECOMPILED := $(BUILD)/precompiled.h

.PHONY: all run run-fleet test test-clients test-asan test-tsan soak simulate fuzz lint install deb clean libraries
.PHONY: test-programs bench bench-programs bench-ring bench-costs bench-fairness bench-scale bench-hit-ratio bench-hot-counter
.PHONY: bench-fleet bench-stale-reads bench-outside bench-reads bench-writes bench-move test-kubernetes bench-kubernetes
.PHONY: bench-regions bench-leases bench-tenants bench-memory bench-profiles bench-compound-faults
.PHONY: test-chart test-package test-debian-13 test-dashboard test-mediawiki test-recipes run-regions
all: $(BUILD)/ketamux

$(BUILD)/ketamux: $(PROGRAM)
$(BUILD)/unit-tests: $(call units,tests/unit) $(CORE)
$(BUILD)/simulate: $(call units,tests/simulation) $(CORE)
$(BUILD)/ketamux $(BUILD)/unit-tests $(BUILD)/simulate:
	@echo "link $@"
	@$(CXX) $(CXXFLAGS) $(LDFLAGS) -o $@ $^ $(LINK_FLAGS)

COMPILE = $(CXX) $(COMPILE_FLAGS) $(CPPFLAGS) $(CXXFLAGS)

# The folder is a prerequisite so that a new or removed file is noticed.
.PRECIOUS: $(BUILD)/%.unit.cc
$(BUILD)/%.unit.cc: %/.
	@mkdir -p $(@D)
	@printf '#include "%s"\n' $(sort $(wildcard $*/*.cc)) >$@.new
	@cmp -s $@.new $@ || mv $@.new $@

$(BUILD)/%.unit.o: $(BUILD)/%.unit.cc $(PRECOMPILED).gch
	@echo "compile $*"
	@$(COMPILE) $(UNIT_FLAGS) -Wno-subobject-linkage -include $(PRECOMPILED) -MMD -MP -c -o $@ $<

$(BUILD)/tests/fuzz/%.o: tests/fuzz/%.cc $(PRECOMPILED).gch
	@echo "compile $<"
	@mkdir -p $(@D)
	@$(COMPILE) -include $(PRECOMPILED) -MMD -MP -c -o $@ $<

# The copy is what the compiler reads when a unit's flags do not fit the precompiled form.
$(PRECOMPILED).gch: proxy/precompiled.h | libraries
	@echo "compile $<"
	@install -Dm644 $< $(PRECOMPILED)
	@$(COMPILE) -x c++-header -o $@ $(PRECOMPILED)

$(COLD): private UNIT_FLAGS = $(COLD_FLAGS)
$(call units,tests/unit): private UNIT_FLAGS := -O0 -Wno-conversion
$(BUILD)/proxy/app/admin.unit.o: $(wildcard proxy/app/admin/dashboard/*)

libraries:
	@scripts/check-libraries $(lastword $(CXX)) $(LIBRARIES) libhashkit-1.0/hashkit.h

run:
	@scripts/install-packages build run
	@$(MAKE) all
	@scripts/demo $(BUILD)/ketamux

run-fleet:
	@scripts/install-packages build run run-fleet
	@$(MAKE) all
	@scripts/demo $(BUILD)/ketamux fleet

run-regions:
	@scripts/install-packages build run
	@$(MAKE) all
	@scripts/demo $(BUILD)/ketamux regions

test-programs: all $(BUILD)/unit-tests $(BUILD)/simulate

test:
	@scripts/install-packages build test
	@$(MAKE) test-programs
	@$(PYTHON) -m pytest tests -n 4 --build=$(BUILD) $(if $(MEMCACHED),--memcached=$(MEMCACHED)) $(PYTEST_FLAGS)

.PHONY: counters
counters:
	@scripts/install-packages build test
	@$(MAKE) all
	@WRITE_COUNTERS=1 $(PYTHON) -m pytest -q tests/e2e/test_counter_reference.py --build=$(BUILD)

test-clients:
	@scripts/install-packages build test clients
	@$(MAKE) all
	@$(PYTHON) -m pytest tests/e2e/test_clients.py --build=$(BUILD) -m ''

test-debian-13:
	@scripts/install-packages debian-13
	@scripts/in-debian trixie $(BUILD)/debian-13 make test BUILD=/build PYTEST_FLAGS='$(PYTEST_FLAGS)'

test-dashboard:
	@scripts/install-packages build test
	@$(MAKE) all
	@$(PYTHON) -m pytest tests/e2e/test_dashboard.py --build=$(BUILD) -m '' $(PYTEST_FLAGS)

test-mediawiki:
	@scripts/install-packages build test mediawiki
	@$(MAKE) all
	@$(PYTHON) -m pytest tests/e2e/test_mediawiki.py -n 2 --build=$(BUILD) -m slow $(PYTEST_FLAGS)

test-recipes:
	@scripts/install-packages build test mediawiki recipes
	@$(MAKE) all
	@$(PYTHON) -m pytest tests/e2e/test_recipes.py -n 2 --build=$(BUILD) -m slow $(PYTEST_FLAGS)

KUBERNETES := $(abspath $(BUILD))/kubernetes
test-kubernetes test-chart bench-kubernetes: export PATH := $(PATH):$(KUBERNETES)/bin
test-kubernetes:
	@scripts/install-packages build test
	@scripts/install-kubernetes $(KUBERNETES)
	@$(MAKE) all
	@$(PYTHON) -m pytest tests/e2e/test_fleet.py tests/e2e/test_kubernetes.py --build=$(BUILD) -m slow $(PYTEST_FLAGS)

test-chart:
	@scripts/install-packages build test test-chart
	@scripts/install-kubernetes $(KUBERNETES)
	@$(MAKE) all
	@$(PYTHON) -m pytest tests/e2e/test_chart.py tests/e2e/test_chart_live.py --build=$(BUILD) -m slow $(PYTEST_FLAGS)

test-package:
	@scripts/install-packages build test deb test-package
	@$(MAKE) all
	@$(PYTHON) -m pytest tests/e2e/test_debian_package.py --build=$(BUILD) -m slow $(PYTEST_FLAGS)

# The vptr check opens a pipe, and so raises false alarms in the test that runs out of descriptors. The four
# checks of each pointer's use nearly double the build, and ASan finds most of what they would. The fuzzers keep them.
# The tests of the ring's balance place millions of keys by the same code as the other tests, so they are left out.
test-asan test-tsan: SANITIZED_FLAGS := --sanitized --deselect tests/unit/ring_properties_test.cc::balance
test-asan: SANITIZERS := address,undefined -fno-sanitize=vptr,null,alignment,object-size,pointer-overflow
test-tsan: SANITIZERS := thread
test-asan test-tsan:
	@PATIENCE_SECONDS=60 $(MAKE) test BUILD=$(BUILD)/$@ PYTEST_FLAGS='$(SANITIZED_FLAGS) $(PYTEST_FLAGS)' \
	  COLD_FLAGS= CXXFLAGS='-Og -g1 -fsanitize=$(SANITIZERS) -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS'

SOAK_SECONDS ?= 600
soak:
	@scripts/install-packages build test
	@$(MAKE) all
	@SOAK_SECONDS=$(SOAK_SECONDS) $(PYTHON) -m pytest -s tests/e2e/test_soak.py --build=$(BUILD)

SEEDS ?= 100000
simulate: $(BUILD)/simulate
	@$< 0 $(SEEDS) --jobs=$$(nproc) --keep-going
	@$< 0 $(SEEDS) --jobs=$$(nproc) --keep-going --peers
	@$< 0 $(SEEDS) --jobs=$$(nproc) --keep-going --fleet

# clang 14 cannot compile a coroutine with the function check.
FUZZ_SECONDS ?= 60
fuzz:
	@scripts/install-packages build fuzz
	@$(MAKE) $(patsubst tests/fuzz/%.cc,run-%,$(wildcard tests/fuzz/*.cc)) BUILD=$(BUILD)/fuzz CXX=clang++ \
	  CXXFLAGS='-O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize=function -fno-sanitize-recover=all'

.PRECIOUS: $(BUILD)/%_fuzzer
$(BUILD)/%_fuzzer: $(BUILD)/tests/fuzz/%_fuzzer.o $(CORE)
	@echo "link $@"
	@$(CXX) $(CXXFLAGS) $(LDFLAGS) -o $@ $^ $(LINK_FLAGS)

run-%_fuzzer: $(BUILD)/%_fuzzer
	@mkdir -p $<-corpus
	@$< $<-corpus -dict=tests/fuzz/words.dict -max_total_time=$(FUZZ_SECONDS) -artifact_prefix=$<- -verbosity=0 \
	  -print_funcs=0 -print_final_stats=1

# clang-tidy spends most of a run on the standard library, so the program's units are checked in only two runs.
TEST_UNITS := $(call units,tests/unit tests/simulation)
lint: $(PROGRAM:.o=.cc) $(TEST_UNITS:.o=.cc)
	@scripts/install-packages build lint
	@printf '%s\n' '$(COLD:.o=.cc)' '$(filter-out $(COLD:.o=.cc),$(PROGRAM:.o=.cc))' $(TEST_UNITS:.o=.cc) \
	  tests/bench/*.cc tests/fuzz/*.cc | scripts/lint $(COMPILE_FLAGS)

BENCH_PROGRAMS := $(patsubst tests/%.cc,$(BUILD)/%,$(wildcard tests/bench/*.cc))
$(BUILD)/bench/ring_lookup: $(call units,ring)
$(BUILD)/bench/%: tests/bench/%.cc $(wildcard tests/bench/*.h)
	@echo "compile $<"
	@mkdir -p $(@D)
	@$(CXX) $(COMPILE_FLAGS) $(CXXFLAGS) -o $@ $(filter-out %.h,$^) $(LINK_FLAGS) -lmemcached

bench-programs:
	@scripts/install-packages build bench
	@$(MAKE) all $(BENCH_PROGRAMS)

bench: bench-programs
	@$(PYTHON) tests/bench/compare.py --build=$(BUILD) $(BENCH_FLAGS)

bench-ring: bench-programs
	@$(BUILD)/bench/ring_lookup

bench-costs bench-fairness bench-scale bench-hit-ratio bench-hot-counter bench-fleet bench-stale-reads \
  bench-outside bench-reads bench-writes bench-move bench-regions bench-leases bench-tenants bench-memory \
  bench-profiles bench-compound-faults: bench-%: bench-programs
	@$(PYTHON) tests/bench/$(subst -,_,$*).py --build=$(BUILD) $(BENCH_FLAGS)

bench-kubernetes:
	@scripts/install-packages build bench
	@scripts/install-kubernetes $(KUBERNETES)
	@$(MAKE) all
	@$(PYTHON) tests/bench/kubernetes.py --build=$(BUILD) $(BENCH_FLAGS)

completions = install -d $(dir $(2)) && packaging/write-completions $(BUILD)/ketamux $(1) >$(2) && chmod 644 $(2)
install: all
	install -D $(BUILD)/ketamux $(DESTDIR)$(PREFIX)/bin/ketamux
	install -Dm644 -t $(DESTDIR)$(PREFIX)/share/man/man1 packaging/ketamux.1
	$(call completions,bash,$(DESTDIR)$(PREFIX)/share/bash-completion/completions/ketamux)
	$(call completions,zsh,$(DESTDIR)$(PREFIX)/share/zsh/$(ZSH_COMPLETIONS)/_ketamux)
	$(call completions,fish,$(DESTDIR)$(PREFIX)/share/fish/vendor_completions.d/ketamux.fish)
	install -Dm644 -t $(DESTDIR)$(PREFIX)/share/doc/ketamux README.md CHANGELOG.md
	install -Dm644 -t $(DESTDIR)$(PREFIX)/share/doc/ketamux/docs docs/*
	install -Dm644 -t $(DESTDIR)$(PREFIX)/share/doc/ketamux/conf conf/*.yml
	install -Dm644 -t $(DESTDIR)$(PREFIX)/share/doc/ketamux/packaging/monitoring packaging/monitoring/*

deb: all
	@scripts/install-packages deb
	@+packaging/build-deb $(BUILD)

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD) -name debian-13 -prune -o -name '*.d' -print 2>/dev/null)
