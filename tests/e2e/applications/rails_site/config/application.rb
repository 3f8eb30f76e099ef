require "rails"
require "action_controller/railtie"

class Site < Rails::Application
  config.load_defaults 6.1
  config.eager_load = false
  config.cache_classes = true
  config.secret_key_base = "only for this test"
  routes.append { root "visits#count" }
end

class VisitsController < ActionController::Base
  def count
    session[:visits] = session[:visits].to_i + 1
    render plain: session[:visits]
  end
end
