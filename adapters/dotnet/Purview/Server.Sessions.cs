using System;
using static Purview.Interop;
using static Purview.Native;

namespace Purview
{
    public sealed unsafe partial class Server
    {
        /// <summary>Opens a session, which gets a frame from the next tick on.</summary>
        public Session Connect()
        {
            ulong id;
            Check(purview_server_connect(Handle, &id));
            return new(id);
        }

        /// <summary>Closes a session, and drops its viewers, overrides and loans.</summary>
        public void Disconnect(Session session) => Check(purview_server_disconnect(Handle, session.Bits));

        /// <summary>Takes an ack from a session's client.</summary>
        public void Receive(Session session, ReadOnlySpan<byte> ack)
        {
            fixed (byte* bytes = ack)
            {
                Check(purview_server_receive(Handle, session.Bits, bytes, ack.Count()));
            }
        }

        /// <summary>The same from a replica in this process.</summary>
        public void Receive(Session session, Ack ack) =>
            Check(purview_server_receive(Handle, session.Bits, ack.Raw.bytes, ack.Raw.length));

        /// <summary>Takes an ack for each of some sessions in one call, and returns how many it has refused.</summary>
        public int Receive(ReadOnlySpan<Session> sessions, ReadOnlySpan<Ack> acks)
        {
            nuint refused;
            fixed (Session* ids = sessions)
            fixed (Ack* first = acks)
            {
                Check(purview_server_receive_many(Handle, (ulong*)ids, sessions.Count(), (PurviewAck*)first, acks.Count(), &refused));
            }
            return (int)refused;
        }

        /// <summary>Gives a session budgets of its own, in place of those in the settings.</summary>
        public void SetBudget(Session session, uint enterBudget, uint newBudget, uint frameBytes) =>
            Check(purview_server_set_budget(Handle, session.Bits, enterBudget, newBudget, frameBytes));

        /// <summary>Gives a session the budgets of the settings again.</summary>
        public void ClearBudget(Session session) => Check(purview_server_clear_budget(Handle, session.Bits));

        /// <summary>Sets up to 64 bytes that go in each of a session's frames, such as the number of the last input handled.</summary>
        public void SetNote(Session session, ReadOnlySpan<byte> note)
        {
            fixed (byte* bytes = note)
            {
                Check(purview_server_set_note(Handle, session.Bits, bytes, note.Count()));
            }
        }

        /// <summary>Lets a spectator count as the owner of all that another session owns.</summary>
        public void LendSecrets(Session owner, Session borrower) => Check(purview_server_lend_secrets(Handle, owner.Bits, borrower.Bits));

        /// <summary>Undoes that.</summary>
        public void EndLoan(Session owner, Session borrower) => Check(purview_server_end_loan(Handle, owner.Bits, borrower.Bits));

        /// <summary>Makes a group with no members.</summary>
        public Group CreateGroup()
        {
            ulong id;
            Check(purview_server_create_group(Handle, &id));
            return new(id);
        }

        /// <summary>Removes a group, with its viewers and overrides.</summary>
        public void RemoveGroup(Group group) => Check(purview_server_remove_group(Handle, group.Bits));

        /// <summary>Puts a session in a group. It may be in many.</summary>
        public void Join(Session session, Group group) => Check(purview_server_join(Handle, session.Bits, group.Bits));

        /// <summary>Takes a session out of a group.</summary>
        public void Leave(Session session, Group group) => Check(purview_server_leave(Handle, session.Bits, group.Bits));

        /// <summary>Gives a session its own entity, in place of any other, and sets how that sees.</summary>
        public void Possess(Session session, Entity entity, Viewer viewer) =>
            Check(purview_server_possess(Handle, session.Bits, entity.Bits, &viewer.Raw));

        /// <summary>Takes a session's own entity from it.</summary>
        public void Unpossess(Session session) => Check(purview_server_unpossess(Handle, session.Bits));

        /// <summary>Lets a session see from another entity too.</summary>
        public void AddCamera(Session session, Entity entity, Viewer viewer) =>
            Check(purview_server_add_camera(Handle, session.Bits, entity.Bits, &viewer.Raw));

        /// <summary>Removes a camera.</summary>
        public void RemoveCamera(Session session, Entity entity) =>
            Check(purview_server_remove_camera(Handle, session.Bits, entity.Bits));

        /// <summary>Lets an entity see for every session in a group, as in a team's fog of war.</summary>
        public void AddGroupViewer(Group group, Entity entity, Viewer viewer) =>
            Check(purview_server_add_group_viewer(Handle, group.Bits, entity.Bits, &viewer.Raw));

        /// <summary>Removes a group viewer.</summary>
        public void RemoveGroupViewer(Group group, Entity entity) =>
            Check(purview_server_remove_group_viewer(Handle, group.Bits, entity.Bits));

        /// <summary>Gives an NPC a viewer with no client. It senses only entities with a signal.</summary>
        public void AddWatcher(Entity entity, Viewer viewer) => Check(purview_server_add_watcher(Handle, entity.Bits, &viewer.Raw));

        /// <summary>Removes a watcher.</summary>
        public void RemoveWatcher(Entity entity) => Check(purview_server_remove_watcher(Handle, entity.Bits));

        /// <summary>Lends what an entity's watcher sensed in the last tick, until the next.</summary>
        public ReadOnlySpan<Entity> GetWatched(Entity entity)
        {
            PurviewEntities sensed;
            Check(purview_server_watched(Handle, entity.Bits, &sensed));
            return sensed.Span;
        }

        /// <summary>Sends an entity and its ancestors, wherever it is. No mask, audience or budget holds it back.</summary>
        public void Force(Entity entity, Target target) => Check(purview_server_force(Handle, entity.Bits, target.Raw));

        /// <summary>Undoes that for the same target.</summary>
        public void Unforce(Entity entity, Target target) => Check(purview_server_unforce(Handle, entity.Bits, target.Raw));

        /// <summary>Sends an entity, its ancestors and its descendants, wherever it is. Masks, audiences and budgets apply.</summary>
        public void AddOverride(Entity entity, Target target) => Check(purview_server_add_override(Handle, entity.Bits, target.Raw));

        /// <summary>Undoes that for the same target.</summary>
        public void RemoveOverride(Entity entity, Target target) =>
            Check(purview_server_remove_override(Handle, entity.Bits, target.Raw));

        /// <summary>Sends an entity's place and only these kinds of its components, wherever it is.</summary>
        public void AddLimitedOverride(Entity entity, Target target, ReadOnlySpan<ComponentKind> kinds)
        {
            fixed (ComponentKind* first = kinds)
            {
                Check(purview_server_add_limited_override(Handle, entity.Bits, target.Raw, (uint*)first, kinds.Count()));
            }
        }

        /// <summary>Undoes that for the same target.</summary>
        public void RemoveLimitedOverride(Entity entity, Target target) =>
            Check(purview_server_remove_limited_override(Handle, entity.Bits, target.Raw));
    }
}
