"""Random streams of commands, good and bad, whose replies do not depend on the clock or on CAS numbers."""

import base64

BAD_NUMBERS = ["x", "-1", "+5", "05", "1.5", "5\t", "4294967297", "18446744073709551616", "noreply"]


class Commands:
    """The proxy refuses bad commands as 1.6.18 does. For a `version` that does otherwise, all are well-formed.

    memcached runs the value after some refused lines as commands, and the proxy never does. So each command is a pair:
    what the proxy gets, and what draws the right answer from memcached.
    """

    def __init__(self, random, prefix, version):
        self.random, self.version = random, version
        self.errs = (1, 6, 18) <= version < (1, 6, 40)
        self.keys = [f"{prefix}:{i}" for i in range(20)] + [f"{prefix}\x01\t\xff\r", prefix.ljust(250, "k")]
        # These alone are marked stale, and never incremented: whether the mark survives that is a matter of timing.
        self.stale_keys = [f"{prefix}:stale{i}" for i in range(3)]
        self.binary_keys = [f"{prefix} \r\nEN\r\n\0{i}" for i in range(3)]

    def stream(self, count):
        kinds = [self.storage] * 4 + [self.retrieval] * 4 + [self.meta] * 8 + [self.keyed] * 3 + [self.other]
        commands = [self.pick(*kinds)() for _ in range(count)] + [self.last()]
        pairs = [(command, command) if isinstance(command, str) else command for command in commands]
        return ["".join(side).encode("latin-1") for side in zip(*pairs)]

    def last(self):
        """Ends the connection. The proxy closes after a value whose end is in doubt, where memcached reads on."""
        key, rest = self.pick(*self.keys[:20]), "\r\nflush_all\r\n" * 3
        doubtful = [f"set {key} x 0 0 9\r\n", f"add {key} 0 0\r\n", f"cas {key} 0 0 -1 1\r\n", f"ms {key}\r\n",
                    f"append {key} 0 0 1 a b\r\n", f"set {key} 0 0 1\r\nxyz", f"ms {key} 1 q\r\nxyz"]
        if not self.errs:
            return "quit\r\n"
        command = self.pick(*doubtful)
        return command + rest, command + "quit\r\n"

    def pick(self, *choices):
        return self.random.choice(choices)

    def rarely(self, chance=0.03):
        return self.random.random() < chance

    def wrongly(self, chance=0.03):
        return self.errs and self.rarely(chance)

    def number(self, *usual):
        return self.pick(*BAD_NUMBERS) if self.wrongly() else str(self.pick(*usual))

    def exptime(self):
        return self.pick("x", "1.5", "+900", "2147483648") if self.wrongly() else self.pick("0", "0", "9000", "-1")

    def key(self):
        return "k" * 251 if self.wrongly(0.01) else self.pick(*self.keys)

    def line(self, *tokens):
        space = "  " if self.rarely() else " "
        ending = self.pick("\n", " \r\n") if self.rarely() and not tokens[-1].endswith("\r") else "\r\n"
        return space.join(tokens) + ending

    def classic(self, *tokens):
        tokens = [*tokens, *self.pick(*[[]] * 12, ["noreply"], ["noreply"], *[["junk"], ["a", "b"]] * self.errs)]
        return self.line(*(tokens[:-1] if self.wrongly(0.01) else tokens))

    def value(self):
        """A number never gets shorter here: memcached pads it or not, as its other threads happen to stand."""
        size = self.pick(20000, 300000) if self.rarely(0.01) else self.pick(0, 1, 30)
        return self.pick("5000000", "v" * size, "zz\r\nEND\r\n" + "z" * size)

    def storage(self):
        verb, value = self.pick("set", "set", "add", "replace", "append", "prepend", "cas"), self.value()
        tokens = {"verb": verb, "key": self.pick(*self.keys), "flags": self.pick("0", "7"),
                  "time": self.pick("0", "-1"),
                  "size": str(len(value))} | ({"cas": self.pick("0", "999999999999")} if verb == "cas" else {})
        noreply = self.pick(*[[]] * 6, ["noreply"])
        if self.wrongly(0.1):
            name, token = self.pick(("verb", verb.upper()), ("key", "k" * 251), ("flags", "-1"), ("flags", "x"),
                                    ("time", "1.5"), *[("cas", "x")] * (verb == "cas"))
            line = self.line(*(tokens | {name: token}).values(), *noreply)
            return line + value + "\r\n", line
        tokens["time"] = self.pick(tokens["time"], "0", "9000")
        if self.wrongly(0.1):
            tokens |= self.pick({"flags": self.pick("+5", "05", "5\t", "4294967297")}, {"size": f"+{len(value)}"},
                                {"time": self.pick("+900", "2147483648")})
            noreply = noreply or ["junk"]
        return self.line(*tokens.values(), *noreply) + value + "\r\n"

    def retrieval(self):
        # No long key: memcached would throw away the replies that it has not sent yet.
        keys = self.random.choices(self.keys[:-1], k=self.pick(1, 1, 2, 30))
        return self.line(*self.pick(["get"], ["get"], ["gat", self.exptime()]), *keys)

    def keyed(self):
        verb, *rest = self.pick(["incr", self.number(1, 20)], ["decr", self.pick("1", *"x" * self.errs)],
                                ["touch", self.exptime()], ["delete"], ["delete", self.pick("0", *"5" * self.errs)])
        return self.classic(verb, self.key(), *rest)

    def meta(self):
        verb = self.pick("mg", "mg", *["ms", "ms"] * (self.version >= (1, 6, 10)), "md", "ma")
        known = {"mg": ["v", "s", "f", "u", "N0", "T" + self.exptime(), "R30", "D1"],
                 "ms": ["F" + self.number(0, 9), "T" + self.exptime(),
                        "M" + self.pick(*"EAPRSS", *"X" * self.errs), "I", "C0", "h"],
                 "md": ["I", "T0", "C0", "u"],
                 "ma": ["v", "N0", "J7000000", "D" + self.pick("1", "3", *"x" * self.errs),
                        "M" + self.pick(*"I+D-", *"X" * self.errs), "T0"]}[verb]
        known += ["k", "q", f"O{self.random.randrange(99)}", "Pp", "L"]
        flags = [flag for flag in known if self.rarely(0.35) and self.means_the_same(verb, flag)]
        flags += [self.pick("Y", "v", "quiet", "Mxx", "Jx", "\xff", "Cx")] if self.wrongly(0.05) else []
        if not flags and self.version < (1, 6, 18):  # which refuses some commands that have none
            flags = ["O1"]
        key = self.key()
        if self.rarely(0.25) and self.version >= (1, 6, 10):
            binary = self.rarely(0.3)
            key = base64.b64encode(self.pick(*(self.binary_keys if binary else self.keys[:-1])).encode("latin-1"))
            key = self.pick(*[key.decode()] * 8, *["-" + key.decode(), key.decode()[1:]] * self.errs)
            flags = [flag for flag in flags if not (binary and flag == "k")] + ["b"]
        if "I" in flags or (verb != "ma" and self.rarely(0.1)):
            key, flags = self.pick(*self.stale_keys), [flag for flag in flags if flag != "b"]
        if verb == "ma" and "N0" in flags:
            flags = [flag for flag in flags if flag[0] not in "qJ"] + ["J7000000"]  # see docs/protocol.md for q
        self.random.shuffle(flags)
        if verb != "ms":
            return self.line(verb, key, *flags)
        value = self.value()[:1000]
        line = self.line(verb, key, str(len(value)), *flags)
        return line + value + "\r\n", line if len(key) > 250 else line + value + "\r\n"

    def means_the_same(self, verb, flag):
        """To this version directly, as through the proxy."""
        if self.version < (1, 6, 13) and (verb, flag) == ("md", "C0"):
            return False
        # Whether an increment keeps a key's base64 form is timing.
        if (not self.errs or self.version > (1, 6, 18)) and (verb, flag) == ("mg", "k"):
            return False
        return self.version >= (1, 6, 14) or flag not in ("Pp", "L")

    def other(self):
        if not self.errs:
            return self.pick("mn\r\n", "bogus 1\r\n", "me absent\r\n", "verbosity 0\r\n", "stats bogus\r\n")
        return self.pick("mn\r\n", "\r\n", "bogus 1\r\n", "get\r\n", "gat 5\r\n", "mg\r\n", "me\r\n",
                         "me absent\r\n", "verbosity\r\n", "verbosity 0\r\n", "verbosity x\r\n", "GET k\r\n",
                         "stats bogus\r\n", "stats cachedump 1\r\n", "stats detail\r\n", "flush_all x\r\n",
                         "flush_all 1 2 3\r\n", " mn\r\n", "mg k " + "v " * 18 + "\r\n")
