# frozen_string_literal: true

# Cellwright's Sidekiq middleware. Load it in every process that enqueues or runs jobs.
require "securerandom"
require "sidekiq"

module Cellwright
  KEY = "meta.organization_id"
  PARK_SECONDS = 5

  class << self
    # Called with an organization's id and an access. Returns the status from cellwright.decide.
    attr_accessor :decide

    def organization_id
      Thread.current[:cellwright_organization_id]
    end

    def with_organization(id)
      outer = organization_id
      Thread.current[:cellwright_organization_id] = id
      yield
    ensure
      Thread.current[:cellwright_organization_id] = outer
    end

    def write(*commands, pool: Sidekiq.redis_pool)
      pool.with { |redis| redis.multi { |multi| commands.each { |command| multi.call(*command) } } }
    end

    # Tells a reading which part of the schedule to look at again.
    def note_due(job, at)
      key = "cellwright:due:#{job[KEY]}"
      [["ZREMRANGEBYSCORE", key, "-inf", Time.now.to_i - 60], ["ZADD", key, at.to_s, job["jid"]]]
    end
  end

  class Client
    def call(_class, job, _queue, pool)
      first = job["args"].first
      id = first["organization_id"] || first[:organization_id] if job["cron"] && first.is_a?(Hash)
      id ||= Cellwright.organization_id
      # A job that comes due passes through here again, and keeps its organization.
      job[KEY] ||= id if id
      Cellwright.write(*Cellwright.note_due(job, job["at"]), pool: pool) if job[KEY] && job["at"]
      yield
    end
  end

  class Server
    def call(_worker, job, _queue, &run)
      return yield unless job[KEY]

      case verdict(job)
      when :allowed then Cellwright.with_organization(job[KEY], &run)
      when :refused then turn_away(job)
      else park(job)
      end
    rescue => error
      raise unless job[KEY] && fenced?(error)

      turn_away(job)
    end

    private

    # A cron job is new work, which a drain does not admit.
    def verdict(job)
      Cellwright.decide.call(job[KEY].to_s, job["cron"] ? "write" : "job") ? :refused : :allowed
    rescue => error
      Sidekiq.logger.error("Could not ask the cell: #{error.class}")
      :unknown
    end

    def fenced?(error)
      return false unless error

      (error.is_a?(PG::Error) && error.result&.error_field(PG::PG_DIAG_SQLSTATE) == "CW001") || fenced?(error.cause)
    end

    def turn_away(job)
      job["cron"] ? log("Skipped a cron job", job) : park(job)
    end

    def park(job)
      at = Time.now.to_f + PARK_SECONDS
      Cellwright.write(*Cellwright.note_due(job, at), ["ZADD", "schedule", at.to_s, text_of(job)])
      log("Parked a job", job)
    end

    # As it was fetched: a job that ran halfway may have changed its arguments. One run inline was never fetched.
    def text_of(job)
      fetched = Thread.current[:cellwright_job]
      fetched && Sidekiq.load_json(fetched)["jid"] == job["jid"] ? fetched : Sidekiq.dump_json(job)
    end

    def log(message, job)
      Sidekiq.logger.warn("#{message} organization_id=#{job[KEY]} worker=#{job["wrapped"] || job["class"]} jid=#{job["jid"]}")
    end
  end

  # Marks a job from its fetch until its retry is saved, which is longer than a middleware sees it.
  module Marks
    TTL = 60
    RUNNING = {}
    LOCK = Mutex.new

    # The marks expire unless this process lives. Should they lapse, it counts as a plain Sidekiq from then on.
    def self.announce(identity)
      key = "cellwright:process:#{identity}"
      @keeper ||= begin
        Cellwright.write(["HSET", key, "announced", ""], ["EXPIRE", key, TTL], ["SADD", "processes", identity])
        Thread.new { loop { keep(key) } }
      end
    end

    def self.keep(key)
      sleep 5
      marks, = Cellwright.write(["HKEYS", key], ["EXPIRE", key, TTL])
      left = LOCK.synchronize { marks - RUNNING.keys - ["announced"] }
      Cellwright.write(["HDEL", key, *left]) if left.any?
    rescue => error
      Sidekiq.logger.error("Could not renew the marks of running jobs: #{error.class}")
    end

    def start
      LOCK.synchronize { Marks.announce(identity) }
      super
    end

    private

    def process(work)
      key = "cellwright:process:#{identity}"
      mark = SecureRandom.hex(8)
      LOCK.synchronize { RUNNING[mark] = true }
      Thread.current[:cellwright_job] = work.job
      note { [["HSET", key, mark, Sidekiq.dump_json("payload" => work.job)], ["EXPIRE", key, TTL]] }
      super
    rescue Exception
      note { [["SET", "cellwright:failed:#{Sidekiq.load_json(work.job)[KEY]}", mark, "EX", 86_400]] }
      raise
    ensure
      note { [["HDEL", key, mark]] }
      LOCK.synchronize { RUNNING.delete(mark) }
    end

    # The job is off its queue, so an error here would lose it.
    def note
      Cellwright.write(*yield)
    rescue => error
      Sidekiq.logger.error("Could not mark a job: #{error.class}")
    end
  end
end

Sidekiq.configure_client { |config| config.client_middleware { |chain| chain.add Cellwright::Client } }

Sidekiq.configure_server do |config|
  require "sidekiq/processor"
  Sidekiq::Processor.prepend Cellwright::Marks
  config.client_middleware { |chain| chain.add Cellwright::Client }
  config.server_middleware { |chain| chain.add Cellwright::Server }
end
