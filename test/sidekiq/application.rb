$stdout.sync = true
require "pg"
require "sidekiq"
Redis.silence_deprecations = true if defined?(Redis) && Redis.respond_to?(:silence_deprecations=)

def sql(text, *params)
  PG.connect(ENV.fetch("CELL_DATABASE")) { |cell| cell.exec_params(text, params).values }
end

if ENV["CELL_DATABASE"]
  require_relative "../../docs/sidekiq/cellwright"
  Cellwright.decide = ->(id, access) { sql("select status from cellwright.decide($1, $2)", id, access)[0][0] }
end

# Runs until the test lets it go.
class HeldWorker
  include Sidekiq::Worker

  def perform(after = nil)
    Sidekiq.redis { |redis| redis.incr("started") }
    sleep 0.02 until Sidekiq.redis { |redis| redis.get("released") }
    WriteWorker.new.perform("held") if after == "write"
    WriteWorker.perform_in(7 * 24 * 3600, "next week") if after == "schedule"
    raise "failed" if after == "fail"
  end
end

class WriteWorker
  include Sidekiq::Worker

  def perform(name)
    sql("insert into projects (organization_id, name) values ($1, $2)", Cellwright.organization_id, name)
  end
end

class CronWorker
  include Sidekiq::Worker
  sidekiq_options cron: true

  def perform(_options)
    Sidekiq.redis { |redis| redis.incr("cron runs") }
  end
end

class TickWorker
  include Sidekiq::Worker

  def perform(id)
    CronWorker.perform_async(organization_id: id)
  end
end

class SweepWorker
  include Sidekiq::Worker

  def perform(id)
    Cellwright.with_organization(id) { WriteWorker.perform_inline("inline") }
  end
end

# Sidekiq 6.4 runs a job inline with this method of Rails.
class String
  def constantize = Object.const_get(self)
end
