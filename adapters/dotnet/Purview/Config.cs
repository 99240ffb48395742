using System;
using static Purview.Interop;
using static Purview.Native;

namespace Purview
{
    /// <summary>Which axis is height.</summary>
    public enum Up
    {
        /// <summary>The ground is x and y, as in 2D games.</summary>
        Z,

        /// <summary>The ground is x and z, as in Unity and Godot.</summary>
        Y,
    }

    /// <summary>A server's settings. Those up to <see cref="ReportSenses"/> cannot change once it exists.</summary>
    public sealed unsafe class Config
    {
        internal PurviewConfig Raw;

        internal Config(PurviewConfig raw) => Raw = raw;

        /// <summary>Protocol 1, with everything sent exactly.</summary>
        public static Config Default() => Preset(0);

        /// <summary>Rooms and corridors in metres, seen from above.</summary>
        public static Config Station() => Preset(1);

        /// <summary>A large 3D world in metres, in which far things are updated less often.</summary>
        public static Config OpenWorld() => Preset(2);

        /// <summary>A number that differs each time the server starts, so that a replica never mixes two runs.</summary>
        public ulong Run { get => Raw.run; set => Raw.run = value; }

        /// <summary>The number of the first tick.</summary>
        public ulong FirstTick { get => Raw.first_tick; set => Raw.first_tick = value; }

        /// <summary>The version of the format, 1 or 2.</summary>
        public uint Protocol { get => Raw.protocol; set => Raw.protocol = value; }

        /// <summary>Which axis is height.</summary>
        public Up Up { get => (Up)Raw.up; set => Raw.up = (uint)value; }

        /// <summary>The side of a chunk.</summary>
        public float ChunkSize { get => Raw.chunk_size; set => Raw.chunk_size = value; }

        /// <summary>The step to which positions are rounded, or 0.</summary>
        public float PositionStep { get => Raw.position_step; set => Raw.position_step = value; }

        /// <summary>The step to which rotations are rounded, in radians, or 0.</summary>
        public float AngleStep { get => Raw.angle_step; set => Raw.angle_step = value; }

        /// <summary>Has a sense tell only the square of that side that an entity is in. With 0 it is exact.</summary>
        public void SetVagueStep(Sense sense, float step) => Raw.vague_steps[IndexOf(sense)] = step;

        /// <summary>Whether a replica is told by which senses it has each entity.</summary>
        public bool ReportSenses { get => Raw.report_senses != 0; set => Raw.report_senses = value ? 1u : 0u; }

        /// <summary>The side of a viewer's square for entities with the priority flag.</summary>
        public float PriorityRange { get => Raw.priority_range; set => Raw.priority_range = value; }

        /// <summary>The sides for the other tiers. None may be larger than the one before.</summary>
        public (float Anchored, float TopLevel, float Children, float Deeper) TierRanges
        {
            get => (Raw.tier_ranges[0], Raw.tier_ranges[1], Raw.tier_ranges[2], Raw.tier_ranges[3]);
            set => (Raw.tier_ranges[0], Raw.tier_ranges[1], Raw.tier_ranges[2], Raw.tier_ranges[3]) = value;
        }

        /// <summary>Whether anything is hidden.</summary>
        public bool Culling { get => Raw.culling != 0; set => Raw.culling = value ? 1u : 0u; }

        /// <summary>Whether every session gets every map and grid.</summary>
        public bool ForceGrids { get => Raw.force_grids != 0; set => Raw.force_grids = value ? 1u : 0u; }

        /// <summary>How much farther than it took to enter an entity may go before it leaves.</summary>
        public float Margin { get => Raw.margin; set => Raw.margin = value; }

        /// <summary>How far round a corner a viewer is taken to see.</summary>
        public float Peek { get => Raw.peek; set => Raw.peek = value; }

        /// <summary>The side of a wall tile.</summary>
        public float TileSize { get => Raw.tile_size; set => Raw.tile_size = value; }

        /// <summary>The senses that walls block.</summary>
        public Senses WallsBlock { get => (Senses)Raw.walls_block; set => Raw.walls_block = (uint)value; }

        /// <summary>How many entities may enter a session in a tick.</summary>
        public uint EnterBudget { get => Raw.enter_budget; set => Raw.enter_budget = value; }

        /// <summary>How many of those may be new to its client.</summary>
        public uint NewBudget { get => Raw.new_budget; set => Raw.new_budget = value; }

        /// <summary>The size that frames keep to, or 0 for any.</summary>
        public uint FrameBytes { get => Raw.frame_bytes; set => Raw.frame_bytes = value; }

        /// <summary>How many detached entities a client keeps.</summary>
        public uint DetachedCap { get => Raw.detached_cap; set => Raw.detached_cap = value; }

        /// <summary>After how many ticks without progress a client starts afresh.</summary>
        public uint SilenceLimit { get => Raw.silence_limit; set => Raw.silence_limit = value; }

        /// <summary>The least number of ticks between two fresh starts that a client asks for.</summary>
        public uint RestartCooldown { get => Raw.restart_cooldown; set => Raw.restart_cooldown = value; }

        /// <summary>Longer frames are compressed, or none if it is 0.</summary>
        public uint CompressAbove { get => Raw.compress_above; set => Raw.compress_above = value; }

        /// <summary>Has what is beyond each distance updated once in that period of ticks. There may be 8, and they ascend.</summary>
        public void SetRates(params (float Distance, uint Period)[] rates)
        {
            if (rates.Length > 8)
            {
                throw new PurviewException(Status.Limit, "too many rates: the limit is 8");
            }
            for (var index = 0; index < 8; index++)
            {
                (Raw.rate_distances[index], Raw.rate_periods[index]) = index < rates.Length ? rates[index] : default;
            }
        }

        private static Config Preset(uint preset)
        {
            var raw = new PurviewConfig { struct_size = SizeOf<PurviewConfig>() };
            Check(purview_config_preset(preset, &raw));
            return new(raw);
        }
    }
}
