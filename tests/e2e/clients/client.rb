# Usage: client.rb PORT. See test_clients.py.
require 'dalli'

def check(condition, what)
  raise what unless condition
end

def work(cache, key)
  items = (0...60).to_h { |i| ["#{key}:#{i}", { number: i, text: 'é' * 100 * i }] }
  items.each { |name, value| check cache.set(name, value), 'set' }
  check cache.get_multi(*items.keys, 'absent') == items, 'get_multi'
  check cache.incr(key, 1, 0, 10) == 10 && cache.incr(key, 5) == 15, 'incr'
  odd = key + ENV.fetch('ODD_KEY', 'with spaces')
  check cache.fetch(odd) { 1 } == 1 && cache.cas(odd) { |old| old + 1 }, 'cas'
  check !cache.add(key, 1) && cache.touch(key, 100) && cache.gat(odd, 100) == 2, 'add, touch'
  cache.multi { items.each_key { |name| cache.delete(name) } }
  check cache.get_multi(*items.keys).empty?, 'quiet deletes'
  check cache.stats.values.first['pid'].to_i.positive?, 'stats'
end

Dalli.logger.level = Logger::FATAL
cache = Dalli::Client.new("127.0.0.1:#{ARGV[0]}")
$stdout.sync = true
$stdin.each_line do |line|
  work(cache, line.strip)
  puts 'ok'
rescue StandardError => e
  puts e.inspect
end
