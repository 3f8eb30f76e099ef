# `make` builds build/ketamux. README.md lists the other targets.
ifeq ($(MAKELEVEL),0)
MAKEFLAGS += -j$(shell nproc) --no-print-directory
endif

# Else make would try to link each dependency list from an object of the same name.
MAKEFLAGS += --no-builtin-rules

BUILD ?= build
PREFIX ?= /usr/local
CXXFLAGS ?= -O2
# Link-time optimisation, in a form that only GCC has. `make LTO=` builds without it.
LTO := $(if $(findstring clang,$(shell $(CXX) --version 2>/dev/null)),,-flto)
PYTHON := /usr/bin/python3
# Debian puts twemproxy, which the benchmark runs, in sbin.
export PATH := $(PATH):/usr/sbin

LIBRARIES := libevent_core libevent_extra libxxhash yaml-cpp spdlog fmt nlohmann_json CLI11 prometheus-cpp-core \
  nettle zlib libmurmurhash libssl libcrypto libevent_openssl libcares libsystemd cpp-httplib
WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wno-missing-field-initializers
COMPILE_FLAGS = -std=c++20 -I. -pthread $(WARNINGS) $(shell pkg-config --cflags $(LIBRARIES))
LINK_FLAGS = -pthread -Wl,--as-needed $(shell pkg-config --libs $(LIBRARIES)) -lhashkit

# Every .cc file becomes an object. With LTO, each folder's objects are then optimised together into FOLDER.lto.o, so
# that [[gnu::flatten]] reaches across a folder. Across the whole program it would pull nearly all of the proxy into one
# function, which takes five minutes to compile and is no faster.
#
# With WHOLE_FOLDERS, each folder is compiled in one go into FOLDER.whole.o. That halves the time of a sanitized build,
# which would else instrument the same templates anew in every file.
sources = $(sort $(shell find $(1) -name '*.cc'))
objects = $(patsubst %.cc,$(BUILD)/%.o,$(1))
JOIN := $(if $(WHOLE_FOLDERS),whole,$(if $(LTO),lto))
joined = $(if $(JOIN),$(patsubst %/,$(BUILD)/%.$(JOIN).o,$(sort $(dir $(1)))),$(call objects,$(1)))

PROGRAM := $(call sources,conf proxy ring security)
# What the tests link: all but the process around the workers and the control code.
CORE := $(call joined,$(filter-out proxy/admin/% proxy/cli/% proxy/discovery/% proxy/etcd/% proxy/process/%,$(PROGRAM)))
UNIT_TESTS := $(call $(if $(WHOLE_FOLDERS),joined,objects),$(call sources,tests/unit))
PRECOMPILED := $(BUILD)/precompiled.h

.PHONY: all run run-fleet test test-clients test-asan test-tsan soak simulate fuzz lint install deb clean libraries
.PHONY: bench bench-programs bench-ring bench-costs bench-fairness bench-scale bench-hit-ratio bench-hot-counter
.PHONY: bench-fleet bench-stale-reads bench-outside bench-reads
all: $(BUILD)/ketamux

$(BUILD)/ketamux: $(call joined,$(PROGRAM))
$(BUILD)/unit-tests: $(UNIT_TESTS) $(CORE)
$(BUILD)/simulate: $(call joined,$(call sources,tests/simulation)) $(CORE)
$(BUILD)/ketamux $(BUILD)/unit-tests $(BUILD)/simulate:
	@echo "link $@"
	@$(CXX) $(CXXFLAGS) $(LDFLAGS) -o $@ $^ $(LINK_FLAGS)

# The folder is a prerequisite so that the removal of a file is noticed. Without -fPIE, GCC assumes that any
# function may be replaced at run time, and inlines none from another file.
.SECONDEXPANSION:
$(BUILD)/%.lto.o: $$(call objects,$$(wildcard $$*/*.cc)) %/.
	@echo "optimise $*"
	@$(CXX) -fPIE $(CXXFLAGS) $(LTO) -flto-partition=one -r -flinker-output=nolto-rel -o $@ $(filter %.o,$^)

COMPILE = $(CXX) $(COMPILE_FLAGS) $(CPPFLAGS) $(CXXFLAGS) $(LTO)

$(call objects,$(call sources,conf proxy ring security tests)): $(BUILD)/%.o: %.cc $(PRECOMPILED).gch
	@echo "compile $<"
	@mkdir -p $(@D)
	@$(COMPILE) $(FILE_FLAGS) -include $(PRECOMPILED) -MMD -MP -c -o $@ $<

$(BUILD)/%.whole.o: $$(wildcard $$*/*.cc) %/. $(PRECOMPILED).gch
	@echo "compile $*"
	@mkdir -p $(@D)
	@printf '#include "%s"\n' $(sort $(wildcard $*/*.cc)) >$(@:.o=.cc)
	@$(COMPILE) $(FILE_FLAGS) -Wno-subobject-linkage -include $(PRECOMPILED) -MMD -MP -c -o $@ $(@:.o=.cc)

# The copy is what the compiler reads when a file's flags do not fit the precompiled form.
$(PRECOMPILED).gch: proxy/precompiled.h Makefile | libraries
	@echo "compile $<"
	@install -Dm644 $< $(PRECOMPILED)
	@$(COMPILE) -x c++-header -o $@ $(PRECOMPILED)

# Link-time optimisation cannot see the symbols that this file's assembly defines.
$(BUILD)/proxy/admin/assets.o: private FILE_FLAGS := -fno-lto
$(BUILD)/proxy/admin/assets.o $(BUILD)/proxy/admin.whole.o: $(wildcard proxy/admin/dashboard/*)
$(UNIT_TESTS): private FILE_FLAGS := -O0 -fno-lto -Wno-conversion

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

test:
	@scripts/install-packages build test
	@$(MAKE) all $(BUILD)/unit-tests $(BUILD)/simulate
	@$(PYTHON) -m pytest tests -n 3 --build=$(BUILD) $(if $(MEMCACHED),--memcached=$(MEMCACHED)) $(PYTEST_FLAGS)

test-clients:
	@scripts/install-packages build test clients
	@$(MAKE) all
	@$(PYTHON) -m pytest tests/e2e/test_clients.py --build=$(BUILD) -m ''

# The vptr check opens a pipe, and so raises false alarms in the test that runs out of descriptors. The four
# checks of each pointer's use nearly double the build, and ASan finds most of what they would. The fuzzers keep them.
# The tests of the ring's balance place millions of keys by the same code as the other tests, so they are left out.
test-asan test-tsan: SANITIZED_FLAGS := --sanitized --deselect tests/unit/ring_properties_test.cc::balance
test-asan: SANITIZERS := address,undefined -fno-sanitize=vptr,null,alignment,object-size,pointer-overflow
test-tsan: SANITIZERS := thread
test-asan test-tsan:
	@PATIENCE_SECONDS=60 $(MAKE) test BUILD=$(BUILD)/$@ PYTEST_FLAGS='$(SANITIZED_FLAGS) $(PYTEST_FLAGS)' \
	  LTO= WHOLE_FOLDERS=1 CXXFLAGS='-O1 -g1 -fsanitize=$(SANITIZERS) -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS'

SOAK_SECONDS ?= 600
soak:
	@scripts/install-packages build test
	@$(MAKE) all
	@SOAK_SECONDS=$(SOAK_SECONDS) $(PYTHON) -m pytest -s tests/e2e/test_soak.py --build=$(BUILD)

SEEDS ?= 100000
simulate: $(BUILD)/simulate
	@$< 0 $(SEEDS) --jobs=$$(nproc) --keep-going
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

lint:
	@scripts/install-packages build lint
	@scripts/lint $(COMPILE_FLAGS)

BENCH_PROGRAMS := $(patsubst tests/%.cc,$(BUILD)/%,$(wildcard tests/bench/*.cc))
$(BUILD)/bench/ring_lookup: $(call joined,$(call sources,ring))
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
  bench-outside bench-reads: bench-%: bench-programs
	@$(PYTHON) tests/bench/$(subst -,_,$*).py --build=$(BUILD) $(BENCH_FLAGS)

install: all
	install -D $(BUILD)/ketamux $(DESTDIR)$(PREFIX)/bin/ketamux
	install -Dm644 -t $(DESTDIR)$(PREFIX)/share/man/man1 packaging/ketamux.1
	install -Dm644 -t $(DESTDIR)$(PREFIX)/share/doc/ketamux README.md
	install -Dm644 -t $(DESTDIR)$(PREFIX)/share/doc/ketamux/docs docs/*
	install -Dm644 -t $(DESTDIR)$(PREFIX)/share/doc/ketamux/conf conf/*.yml
	install -Dm644 -t $(DESTDIR)$(PREFIX)/share/doc/ketamux/packaging/monitoring packaging/monitoring/*

deb: all
	@scripts/install-packages deb
	@+packaging/build-deb $(BUILD)

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
