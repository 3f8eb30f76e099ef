# Usage: client.rb PORT. See test_clients.py, and test_login.py for PASSWORD and CA_FILE.
require 'dalli'
require 'openssl'

def check(condition, what)
  raise what unless condition
end

# Dalli 3.0's get_multi fails by itself over TLS.
def fetch(cache, keys)
  ENV['CA_FILE'] ? keys.to_h { |key| [key, cache.get(key)] }.compact : cache.get_multi(*keys)
end

def work(cache, key)
  items = (0...60).to_h { |i| ["#{key}:#{i}", { number: i, text: 'é' * 100 * i }] }
  items.each { |name, value| check cache.set(name, value), 'set' }
  check fetch(cache, [*items.keys, 'absent']) == items, 'get_multi'
  check cache.incr(key, 1, 0, 10) == 10 && cache.incr(key, 5) == 15, 'incr'
  odd = key + ENV.fetch('ODD_KEY', 'with spaces')
  check cache.fetch(odd) { 1 } == 1 && cache.cas(odd) { |old| old + 1 }, 'cas'
  check !cache.add(key, 1) && cache.touch(key, 100) && cache.gat(odd, 100) == 2, 'add, touch'
  cache.multi { items.each_key { |name| cache.delete(name) } }
  check fetch(cache, items.keys).empty?, 'quiet deletes'
  check cache.stats.values.first['pid'].to_i.positive?, 'stats'
end

Dalli.logger.level = Logger::FATAL
options = ENV['PASSWORD'] ? { username: 'app', password: ENV['PASSWORD'] } : {}
options[:ssl_context] = OpenSSL::SSL::SSLContext.new.tap { |tls| tls.set_params(ca_file: ENV['CA_FILE']) } if ENV['CA_FILE']
cache = Dalli::Client.new("127.0.0.1:#{ARGV[0]}", options)
$stdout.sync = true
$stdin.each_line do |line|
  work(cache, line.strip)
  puts 'ok'
rescue StandardError => e
  puts e.inspect
end
