# `make` builds build/ketamux. README.md lists the other targets.
ifeq ($(MAKELEVEL),0)
MAKEFLAGS += -j$(shell nproc) --no-print-directory
endif

# Else make would try to link each dependency list from an object of the same name.
MAKEFLAGS += --no-builtin-rules

BUILD ?= build
PREFIX ?= /usr/local
CXXFLAGS ?= -O2
PYTHON := /usr/bin/python3
# Debian puts twemproxy, which the benchmark runs, in sbin.
export PATH := $(PATH):/usr/sbin

LIBRARIES := libevent_core libevent_extra libxxhash yaml-cpp spdlog fmt nlohmann_json CLI11 prometheus-cpp-core \
  nettle zlib libmurmurhash
WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wno-missing-field-initializers -Wno-subobject-linkage
COMPILE_FLAGS = -std=c++20 -I. -pthread $(WARNINGS) $(shell pkg-config --cflags $(LIBRARIES))
LINK_FLAGS = -pthread -Wl,--as-needed $(shell pkg-config --libs $(LIBRARIES)) -lhashkit

# Each folder is compiled as one unit. Its files share their headers, so that takes a fraction of the time.
CORE := proxy/control conf proxy/routing proxy/client proxy/net ring $(addprefix proxy/,protocol backend freshness base stats worker)
objects = $(patsubst %,$(BUILD)/%.o,$(1))
# Optimising code that runs once would double the time from clone to start. It is linked last, because the linker keeps
# the first copy of an inline function.
UNOPTIMISED := $(call objects,proxy/cli conf)

.PHONY: all run test test-clients test-asan test-tsan soak simulate fuzz lint install deb clean libraries
.PHONY: bench bench-programs bench-ring bench-costs bench-fairness bench-scale bench-hit-ratio
all: $(BUILD)/ketamux

# The slowest first.
$(BUILD)/ketamux: $(call objects,proxy/cli proxy/admin proxy/server $(CORE))
$(BUILD)/unit-tests: $(call objects,tests/unit $(CORE))
$(BUILD)/simulate: $(call objects,tests/simulation $(CORE))
$(BUILD)/ketamux $(BUILD)/unit-tests $(BUILD)/simulate:
	@echo "link $@"
	@$(CXX) $(CXXFLAGS) $(LDFLAGS) -o $@ $(filter-out $(UNOPTIMISED),$^) $(filter $(UNOPTIMISED),$^) $(LINK_FLAGS)

.SECONDEXPANSION:
$(BUILD)/%.o: $$(wildcard %/*.cc) Makefile | libraries
	@echo "compile $*"
	@mkdir -p $(@D)
	@$(CXX) $(COMPILE_FLAGS) $(CPPFLAGS) $(CXXFLAGS) $(FOLDER_FLAGS) -MMD -MP -c -o $@ \
	  $(addprefix -include ,$(sort $(wildcard $*/*.cc))) -x c++ /dev/null

$(BUILD)/proxy/admin.o: $(wildcard proxy/admin/dashboard/*)

$(UNOPTIMISED): FOLDER_FLAGS := -O0
$(BUILD)/tests/unit.o: FOLDER_FLAGS := -O0 -Wno-conversion -DDOCTEST_CONFIG_IMPLEMENT_WITH_MAIN

libraries:
	@scripts/check-libraries $(lastword $(CXX)) $(LIBRARIES) libhashkit-1.0/hashkit.h

run:
	@scripts/install-packages build run
	@$(MAKE) all
	@scripts/demo $(BUILD)/ketamux

test:
	@scripts/install-packages build test
	@$(MAKE) all $(BUILD)/unit-tests $(BUILD)/simulate
	@$(PYTHON) -m pytest tests --build=$(BUILD) $(PYTEST_FLAGS)

test-clients:
	@scripts/install-packages build test clients
	@$(MAKE) all
	@$(PYTHON) -m pytest tests/e2e/test_clients.py --build=$(BUILD) -m ''

# The vptr check opens a pipe, and so raises false alarms in the test that runs out of descriptors.
test-asan: SANITIZERS := address,undefined -fno-sanitize=vptr
test-tsan: SANITIZERS := thread
test-asan test-tsan:
	@$(MAKE) test BUILD=$(BUILD)/$@ PYTEST_FLAGS=--sanitized \
	  CXXFLAGS='-O1 -g1 -fsanitize=$(SANITIZERS) -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS'

SOAK_SECONDS ?= 600
soak:
	@scripts/install-packages build test
	@$(MAKE) all
	@SOAK_SECONDS=$(SOAK_SECONDS) $(PYTHON) -m pytest -s tests/e2e/test_soak.py --build=$(BUILD)

SEEDS ?= 20000
simulate: $(BUILD)/simulate
	@$< 0 $(SEEDS)

FUZZ_SECONDS ?= 60
fuzz:
	@scripts/install-packages build fuzz
	@$(MAKE) $(patsubst tests/fuzz/%.cc,run-%,$(wildcard tests/fuzz/*.cc)) BUILD=$(BUILD)/fuzz CXX=clang++ \
	  CXXFLAGS='-O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all'

.SECONDARY:
$(BUILD)/%_fuzzer: tests/fuzz/%_fuzzer.cc $(call objects,$(addprefix proxy/,protocol backend net base))
	@$(CXX) $(COMPILE_FLAGS) $(CXXFLAGS) -o $@ $^ $(LINK_FLAGS)

run-%_fuzzer: $(BUILD)/%_fuzzer
	@mkdir -p $<-corpus
	@$< $<-corpus -dict=tests/fuzz/words.dict -max_total_time=$(FUZZ_SECONDS) -artifact_prefix=$<- -verbosity=0 \
	  -print_funcs=0 -print_final_stats=1

lint:
	@scripts/install-packages build lint
	@scripts/lint $(COMPILE_FLAGS)

BENCH_PROGRAMS := $(patsubst tests/%.cc,$(BUILD)/%,$(wildcard tests/bench/*.cc))
$(BUILD)/bench/ring_lookup: $(BUILD)/ring.o
$(BUILD)/bench/%: tests/bench/%.cc tests/bench/workload.h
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

bench-costs bench-fairness bench-scale bench-hit-ratio: bench-%: bench-programs
	@$(PYTHON) tests/bench/$(subst -,_,$*).py --build=$(BUILD)

install: all
	install -D $(BUILD)/ketamux $(DESTDIR)$(PREFIX)/bin/ketamux
	install -Dm644 -t $(DESTDIR)$(PREFIX)/share/man/man1 packaging/ketamux.1
	install -Dm644 -t $(DESTDIR)$(PREFIX)/share/doc/ketamux README.md
	install -Dm644 -t $(DESTDIR)$(PREFIX)/share/doc/ketamux/docs docs/*
	install -Dm644 -t $(DESTDIR)$(PREFIX)/share/doc/ketamux/conf conf/*.yml

deb: all
	@scripts/install-packages deb
	@+packaging/build-deb $(BUILD)

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
