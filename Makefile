# `make` builds build/ketamux. README.md lists the other targets.
ifeq ($(MAKELEVEL),0)
MAKEFLAGS += -j$(shell nproc) --no-print-directory
endif

BUILD ?= build
PREFIX ?= /usr/local
CXXFLAGS ?= -O2
PYTHON := /usr/bin/python3
# Debian puts twemproxy, which the benchmark runs, in sbin.
export PATH := $(PATH):/usr/sbin

LIBRARIES := libevent_core libevent_extra libxxhash yaml-cpp spdlog fmt nlohmann_json CLI11 prometheus-cpp-core \
  nettle zlib libmurmurhash
WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wno-missing-field-initializers
COMPILE_FLAGS = -std=c++20 -I. -pthread $(WARNINGS) $(shell pkg-config --cflags $(LIBRARIES))
LINK_FLAGS = -pthread -Wl,--as-needed $(shell pkg-config --libs $(LIBRARIES)) -lhashkit

MAIN := proxy/cli/main.cc
SOURCES := $(filter-out $(MAIN),$(wildcard ring/*.cc conf/*.cc proxy/*/*.cc))
UNIT_TESTS := $(wildcard tests/unit/*.cc)
SIMULATION := $(wildcard tests/simulation/*.cc)
FUZZED := $(wildcard proxy/protocol/*.cc) proxy/backend/exchange.cc $(addprefix proxy/net/,buffer.cc inbox.cc memory_pool.cc)
objects = $(patsubst %.cc,$(BUILD)/%.o,$(1))

.PHONY: all run test test-asan test-tsan simulate fuzz lint bench install clean libraries
all: $(BUILD)/ketamux

# The main file first: it takes the longest to compile.
$(BUILD)/ketamux: $(call objects,$(MAIN) $(SOURCES))
$(BUILD)/unit-tests: $(call objects,$(UNIT_TESTS) $(SOURCES))
$(BUILD)/simulate: $(call objects,$(SIMULATION) $(SOURCES))
$(BUILD)/ketamux $(BUILD)/unit-tests $(BUILD)/simulate:
	@echo "link $@"
	@$(CXX) $(CXXFLAGS) $(LDFLAGS) -o $@ $^ $(LINK_FLAGS)

$(BUILD)/%.o: %.cc | libraries
	@echo "compile $<"
	@mkdir -p $(@D)
	@$(CXX) $(COMPILE_FLAGS) $(CPPFLAGS) $(CXXFLAGS) $(FILE_FLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/proxy/admin/assets.o: $(wildcard proxy/admin/dashboard/*)

# Optimising code that runs once would double the time from clone to start.
$(BUILD)/proxy/cli/%.o $(BUILD)/conf/%.o: FILE_FLAGS := -O0
$(BUILD)/tests/unit/%.o: FILE_FLAGS := -O0 -Wno-conversion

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

# The vptr check opens a pipe, and so raises false alarms in the test that runs out of descriptors.
test-asan: SANITIZERS := address,undefined -fno-sanitize=vptr
test-tsan: SANITIZERS := thread
test-asan test-tsan:
	@$(MAKE) test BUILD=$(BUILD)/$@ PYTEST_FLAGS=--sanitized \
	  CXXFLAGS='-O1 -g1 -fsanitize=$(SANITIZERS) -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS'

SEEDS ?= 20000
simulate: $(BUILD)/simulate
	@$< 0 $(SEEDS)

FUZZ_SECONDS ?= 60
fuzz:
	@scripts/install-packages build fuzz
	@$(MAKE) run-command_fuzzer run-reply_fuzzer BUILD=$(BUILD)/fuzz CXX=clang++ \
	  CXXFLAGS='-O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all'

.SECONDARY:
$(BUILD)/%_fuzzer: $(call objects,tests/fuzz/%_fuzzer.cc $(FUZZED))
	@$(CXX) $(CXXFLAGS) -o $@ $^

run-%_fuzzer: $(BUILD)/%_fuzzer
	@mkdir -p $<-corpus
	@$< $<-corpus -dict=tests/fuzz/words.dict -max_total_time=$(FUZZ_SECONDS) -artifact_prefix=$<- -verbosity=0 \
	  -print_funcs=0 -print_final_stats=1

lint:
	@scripts/install-packages build lint
	@scripts/lint $(COMPILE_FLAGS)

bench:
	@scripts/install-packages build bench
	@$(MAKE) all
	@$(PYTHON) tests/bench/compare.py $(BUILD)/ketamux
	@$(PYTHON) tests/bench/idle_clients.py $(BUILD)/ketamux

install: all
	install -D $(BUILD)/ketamux $(DESTDIR)$(PREFIX)/bin/ketamux

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
