# The job of application.ts, for Sidekiq.
require "pg"
require "sidekiq"
Redis.silence_deprecations = true if defined?(Redis) && Redis.respond_to?(:silence_deprecations=)

def database
  Thread.current[:database] ||= PG.connect(ENV.fetch("DATABASE_URL"))
end

if ENV["MIDDLEWARE"] == "true"
  require_relative "../docs/sidekiq/cellwright"
  Cellwright.decide = lambda do |id, access|
    database.exec_params("select status from cellwright.decide($1, $2)", [id, access]).getvalue(0, 0)
  end
end

class MarkWorker
  include Sidekiq::Worker

  def perform(note_id)
    sleep 0.05
    database.exec_params("update notes set body = 'marked' where id = $1", [note_id])
  end
end
